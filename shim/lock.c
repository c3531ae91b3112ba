#include "shim/lock.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 256, YIELDS = 16, SLEEP_NS = 50000 };

_Alignas(64) atomic_bool state_is_locked;

static void relax_processor(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

void back_off(unsigned attempt) {
    if (attempt < SPINS)
        relax_processor();
    else if (attempt < SPINS + YIELDS)
        sched_yield();
    else /* not the wrapper, which is a cancellation point */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
}

void lock_state_slowly(void) {
    unsigned attempt = 0;
    while (atomic_load_explicit(&state_is_locked, memory_order_relaxed) || !try_lock_state())
        back_off(attempt++);
}
