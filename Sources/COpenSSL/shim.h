#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/rand.h>

#if OPENSSL_VERSION_MAJOR < 3
#error "AtRest needs OpenSSL 3 or later"
#endif
