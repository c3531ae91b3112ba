/* Emptying the caches: on request, when the driver runs out of memory, and as blocks grow old.
 * These take the state lock themselves. */
#ifndef POOLSHIM_FLUSH_H
#define POOLSHIM_FLUSH_H

#include "shim/cache/context.h"

enum { ALL_DEVICES = -2 };

/* Releases idle memory until each book of this kind keeps at most `keep` bytes, and trims the
 * pools. May wait. */
void flush_idle(memory_kind kind, int device, uint64_t keep);

/* After the driver's `attempt`th refusal: flushes, and says whether to try again. */
bool flush_for_retry(memory_kind kind, int device, unsigned attempt);

/* Gives back the idle pinned memory whose context is quiet. Says whether to try again. */
bool flush_pinned_without_waiting(void);

/* Repeats `call` while it runs out of memory and `made_room`, which may use `attempt`, holds. */
#define RETRY_WHILE(status, call, made_room)                                                    \
    for (unsigned attempt = 0; ((status) = (call)) == CUDA_ERROR_OUT_OF_MEMORY && (made_room);) \
    attempt++

#define RETRY_WHEN_FULL(status, kind, device, call) \
    RETRY_WHILE(status, call, flush_for_retry(kind, device, attempt))

/* Releases what has been idle too long. Returns when the next block will have been. */
uint64_t flush_expired(uint64_t now);

#endif
