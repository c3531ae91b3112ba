/* What every counted allocation shares: finding its site and shelf, the limits, and the record. */
#ifndef POOLSHIM_REQUEST_H
#define POOLSHIM_REQUEST_H

#include "shim/cache/context.h"
#include "shim/profile/sites.h"

typedef struct {
    memory_kind kind;
    uint64_t size;
    unsigned flags;     /* of a pinned block */
    CUstream stream;    /* for the trace */
    const void *caller; /* CALLER, in the hook */
    uint8_t marks;      /* to put on the block */
    site *site;
    shelf *shelf;
} memory_request;

/* Finds the site, and the shelf in the current context. If true, the state lock is held and the
 * context is open. If false the call cannot be counted, and belongs to the driver. */
bool request_open(memory_request *asked);

/* The same for memory that no context owns. */
bool request_open_on_device(memory_request *asked, int device);

/* Under the lock: whether the hard limit allows the request. */
static inline bool request_is_allowed(const memory_request *asked) {
    const book *payer = asked->shelf->book->payer;
    return !payer->has_limits ||
           (asked->size <= payer->hard_limit && payer->charged <= payer->hard_limit - asked->size);
}

/* Under the lock, around the driver calls: pins the context and charges the bytes in advance. */
void request_suspend(const memory_request *asked);
void request_resume(const memory_request *asked);

/* Each releases the lock, then prints any warning that is due. */
void request_succeed(const memory_request *asked);
CUresult request_fail(const memory_request *asked, CUresult status);

#endif
