#include "tests/preload/plugins/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static _Thread_local uint64_t calls __attribute__((tls_model("initial-exec")));
static _Atomic int64_t countdown;
static volatile bool *refusal;

uint64_t allocator_calls(void) {
    return calls;
}

void allocator_refuse(uint64_t nth, volatile bool *refused) {
    refusal = refused;
    countdown = (int64_t)nth;
}

/* tsearch is the simulated driver's. */
static bool is_for_the_shim(const void *caller) {
    Dl_info where;
    if (!dladdr(caller, &where))
        return false;
    if (strstr(where.dli_fname, "/libc.so"))
        return !where.dli_sname || !strstr(where.dli_sname, "tsearch");
    return strstr(where.dli_fname, "/libpoolshim.so");
}

static bool refuses(const void *caller) {
    calls++;
    if (countdown <= 0 || !is_for_the_shim(caller) || --countdown)
        return false;
    *refusal = true;
    errno = ENOMEM;
    return true;
}

#define REFUSED refuses(__builtin_return_address(0))

/* Like many allocators it calls dlsym from inside its first malloc, which must not come back. */
void *malloc(size_t size) {
    static void *(*next)(size_t);
    static volatile bool looking;
    if (!next) {
        if (looking)
            abort();
        looking = true;
        next = dlsym(RTLD_NEXT, "malloc");
    }
    return REFUSED ? NULL : next(size);
}

void *calloc(size_t count, size_t size) {
    return REFUSED ? NULL : glibc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return REFUSED ? NULL : glibc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return REFUSED ? NULL : memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size) {
    *memory = REFUSED ? NULL : memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}

/* With 64-bit file offsets this is the function that every mmap in the project calls. */
void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    return REFUSED ? MAP_FAILED
                   : (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}
