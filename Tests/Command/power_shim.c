// Preloaded into the command. Before each call that changes what a power cut would leave, it tells power.py and waits.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void tell(const char *call, int descriptor) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int channel = atoi(getenv("POWER_CHANNEL"));
    char answer;
    pthread_mutex_lock(&lock);
    dprintf(channel, "%s %d\n", call, descriptor);
    if (read(channel, &answer, 1) != 1) abort();
    pthread_mutex_unlock(&lock);
}

#define WATCH(name, descriptor, parameters, arguments)        \
    int name parameters {                                     \
        tell(#name, descriptor);                              \
        return ((int(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
    }

WATCH(fsync, file, (int file), (file))
WATCH(fdatasync, file, (int file), (file))
WATCH(syncfs, file, (int file), (file))
WATCH(unlink, -1, (const char *path), (path))
WATCH(rename, -1, (const char *from, const char *to), (from, to))
WATCH(ftruncate64, -1, (int file, off64_t size), (file, size))
