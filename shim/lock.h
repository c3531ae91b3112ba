/* The state lock guards the caches, the contexts and every counter. It is held for tens of
 * nanoseconds, and never across a driver call, a loader call or I/O.
 *
 * Lock order: a primary context's mutex; the teardown, report, trace or import mutex; a context's
 * backing mutex; this. */
#ifndef POOLSHIM_LOCK_H
#define POOLSHIM_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool state_is_locked;

void lock_state_slowly(void);

/* Spins at first and sleeps later, so that a waiter of higher priority cannot starve the holder. */
void back_off(unsigned attempt);

static inline bool try_lock_state(void) {
    return !atomic_exchange_explicit(&state_is_locked, true, memory_order_acquire);
}

static inline void lock_state(void) {
    if (__builtin_expect(!try_lock_state(), 0))
        lock_state_slowly();
}

static inline void unlock_state(void) {
    atomic_store_explicit(&state_is_locked, false, memory_order_release);
}

/* One turn of a loop that waits, with the lock held, for another thread to change the state. */
static inline void yield_state(unsigned attempt) {
    unlock_state();
    back_off(attempt);
    lock_state();
}

#endif
