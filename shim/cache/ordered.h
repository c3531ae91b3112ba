/* POOLSHIM_FREE=ordered. In place of the wait, all later work in the context is made to wait for
 * all earlier work, so a device block can be reused at once. The host can write a pinned block at
 * any moment, so that one is held back until an event shows the earlier work done. */
#ifndef POOLSHIM_ORDERED_H
#define POOLSHIM_ORDERED_H

#include "shim/cache/context.h"

/* Whether frees are ordered and the process has a single context. Takes the lock. */
bool ordered_is_in_force(void);

/* Waits out the fences so far, before another context or process can reach the memory. */
void ordered_settle(void);

/* Under the state lock: whether this block can be freed without waiting. */
bool ordered_suits(const pool_block *block);

/* The caller is counted in context_wide_calls. False if it must wait after all. For a pinned block
 * `event` is set, and goes to ordered_hold(). */
bool ordered_fence(const pool_block *claimed, CUevent *event);

/* Under the state lock: holds the block back until the event completes. */
void ordered_hold(pool_block *claimed, CUevent event);

/* Moves the blocks whose events have completed into the cache. The second waits for them all. */
void ordered_poll(void);
void ordered_drain(void);

/* Under the state lock. */
void ordered_abandon(context *ended);

#endif
