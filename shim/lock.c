#include "shim/lock.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 256, YIELDS = 16, SLEEP_NS = 50000 };
enum { FIRST_GAP = 16, LONGEST_GAP = 128, LONG_GAPS = 8 }; /* a gap is so many spins */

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

/* Each look takes the lock's cache line from its holder, so the looks get further apart. */
void lock_state_slowly(void) {
    unsigned attempt = 0;
    unsigned gap = FIRST_GAP;
    do {
        for (unsigned spin = 0; spin < gap; spin++)
            relax_processor();
        if (gap < LONGEST_GAP)
            gap *= 2;
        else if (++attempt > LONG_GAPS)
            back_off(SPINS + attempt - LONG_GAPS);
    } while (atomic_load_explicit(&state_is_locked, memory_order_relaxed) || !try_lock_state());
}
