#include "tests/reports/starve.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static long remaining;

void starve_after(long count) {
    remaining = count;
}

bool starve_is_pending(void) {
    return remaining > 0;
}

#ifndef SANITIZED
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static bool is_spared(const void *caller) {
    Dl_info info;
    return dladdr(caller, &info) &&
           (strstr(info.dli_fname, "/ld-linux") || strstr(info.dli_fname, "/libdw"));
}

static bool fails(const void *caller) {
    if (remaining <= 0 || is_spared(caller) || --remaining > 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return fails(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return fails(__builtin_return_address(0)) ? NULL : __libc_realloc(block, size);
}
#endif
