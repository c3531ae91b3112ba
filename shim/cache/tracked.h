/* Allocations that are counted by site but never cached: stream-ordered, managed and virtual. */
#ifndef POOLSHIM_TRACKED_H
#define POOLSHIM_TRACKED_H

#include "shim/cache/request.h"

typedef struct {
    CUresult (*call)(void *arguments);
    void *arguments;
    const unsigned long long *result; /* where the call leaves the address or handle */
    uint64_t key_bits;                /* set in the key, to keep handles apart from addresses */
    uint8_t origin;
} tracked_call;

/* Makes the call, flushing and retrying if memory is short. If `is_open`, the request is open and
 * the allocation is counted. Releases the state lock. */
CUresult tracked_allocate(const memory_request *asked, bool is_open, tracked_call how);

#endif
