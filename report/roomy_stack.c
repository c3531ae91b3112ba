#include "report/roomy_stack.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

enum { ROOM_NEEDED = 2 << 20, GUARD_SIZE = 64 << 10 };

static struct {
    void (*work)(void *);
    void *data;
    ucontext_t caller, callee;
} detour;

/* False on a coroutine's or a signal's stack too. */
static bool has_room(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (gettid() == getpid()) { /* pthread_getattr_np would parse /proc/self/maps */
        struct rlimit limit;
        uintptr_t used = getauxval(AT_RANDOM) - here;
        return getrlimit(RLIMIT_STACK, &limit) == 0 && used < ROOM_NEEDED &&
               limit.rlim_cur >= 3 * (rlim_t)ROOM_NEEDED;
    }
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *bottom = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return here - (uintptr_t)bottom < size && here - (uintptr_t)bottom >= ROOM_NEEDED;
}

static void take_detour(void) {
    detour.work(detour.data);
}

static bool switch_to(char *stack) {
    if (getcontext(&detour.callee) != 0)
        return false;
    detour.callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = ROOM_NEEDED};
    detour.callee.uc_link = &detour.caller;
    makecontext(&detour.callee, take_detour, 0);
    return swapcontext(&detour.caller, &detour.callee) == 0;
}

bool run_on_roomy_stack(void (*work)(void *), void *data) {
    if (has_room()) {
        work(data);
        return true;
    }
    char *mapping = mmap(NULL, GUARD_SIZE + ROOM_NEEDED, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    mprotect(mapping, GUARD_SIZE, PROT_NONE);
    detour.work = work;
    detour.data = data;
    bool ran = switch_to(mapping + GUARD_SIZE);
    munmap(mapping, GUARD_SIZE + ROOM_NEEDED);
    return ran;
}
