// What glibc declares only under _GNU_SOURCE, which Swift's Glibc module is built without.
#include <fcntl.h>
#include <stdint.h>

extern int renameat2(int, const char *, int, const char *, unsigned int);
extern int syncfs(int);
extern int sync_file_range(int, int64_t, int64_t, unsigned int);

static const int LINUX_O_TMPFILE = __O_TMPFILE;
static const int LINUX_F_OFD_SETLK = 37;
static const int LINUX_F_SETPIPE_SZ = 1031;
static const unsigned int LINUX_RENAME_NOREPLACE = 1;
static const unsigned int LINUX_SYNC_FILE_RANGE_WRITE = 2;
