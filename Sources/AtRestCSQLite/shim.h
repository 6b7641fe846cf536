#include <sqlite3.h>

#if SQLITE_VERSION_NUMBER < 3037000
#error "AtRest needs SQLite 3.37 or later"
#endif
