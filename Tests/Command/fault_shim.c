// Preloaded into the test app. It counts the calls on files, and spoils the one that test_mixed_work.py has chosen.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NONE, KILL, TEAR, FAIL_ONCE, FAIL_ALWAYS, FILL_DISK, LIE };
static struct { atomic_int calls, chosen, kind, error; } *plan;

__attribute__((constructor)) static void start(void) {
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(getenv("FAULT_PLAN")), 0);
}

static int is_file(int descriptor) {
    struct stat status;
    return descriptor > 2 && fstat(descriptor, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

static int is_ours(const char *path) { return strstr(path, "/work-") != NULL; }

static int fault(int counts, int writes) {
    if (!plan || !counts || plan->kind == NONE) return NONE;
    int number = plan->calls++, kind = plan->kind;
    if (number < plan->chosen || (number > plan->chosen && kind < FAIL_ALWAYS)) return NONE;
    if (kind == KILL || (kind == TEAR && !writes)) kill(getpid(), SIGKILL);
    errno = plan->error;
    return kind >= FILL_DISK && !writes ? NONE : kind;
}

#define REAL(type, name, parameters) ((type(*) parameters)dlsym(RTLD_NEXT, #name))
#define CALL(type, name, counts, parameters, arguments) \
    type name parameters { return fault(counts, 0) ? -1 : REAL(type, name, parameters) arguments; }
#define WRITE(name, parameters, arguments)                           \
    ssize_t name parameters {                                        \
        int kind = fault(is_file(file), 1);                          \
        if (kind == LIE) return size;                                \
        if (kind == TEAR) size /= 2;                                 \
        else if (kind) return -1;                                    \
        ssize_t written = REAL(ssize_t, name, parameters) arguments; \
        if (kind == TEAR) kill(getpid(), SIGKILL);                   \
        return written;                                              \
    }

WRITE(write, (int file, const void *bytes, size_t size), (file, bytes, size))
WRITE(pwrite64, (int file, const void *bytes, size_t size, off64_t at), (file, bytes, size, at))
CALL(ssize_t, read, is_file(file), (int file, void *bytes, size_t size), (file, bytes, size))
CALL(ssize_t, pread, is_file(file), (int file, void *bytes, size_t size, off_t at), (file, bytes, size, at))
CALL(ssize_t, pread64, is_file(file), (int file, void *bytes, size_t size, off64_t at), (file, bytes, size, at))
CALL(int, fsync, 1, (int file), (file))
CALL(int, fdatasync, 1, (int file), (file))
CALL(int, syncfs, 1, (int file), (file))
CALL(int, ftruncate64, 1, (int file, off64_t size), (file, size))
CALL(int, open, is_ours(path), (const char *path, int flags, mode_t mode), (path, flags, mode))
CALL(int, open64, is_ours(path), (const char *path, int flags, mode_t mode), (path, flags, mode))
CALL(int, mkdir, is_ours(path), (const char *path, mode_t mode), (path, mode))
CALL(int, unlink, is_ours(path), (const char *path), (path))
CALL(int, rename, is_ours(to), (const char *from, const char *to), (from, to))
CALL(int, renameat2, is_ours(to), (int a, const char *from, int b, const char *to, unsigned how), (a, from, b, to, how))
CALL(int, linkat, is_ours(to), (int a, const char *from, int b, const char *to, int how), (a, from, b, to, how))
