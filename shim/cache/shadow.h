/* Observe mode: the cache that there would have been, run on made-up addresses beside the real
 * allocations. Under the state lock. These do nothing for a shelf without a shadow. */
#ifndef POOLSHIM_SHADOW_H
#define POOLSHIM_SHADOW_H

#include "shim/cache/book.h"

/* Whether a cache would have served this block's request. */
bool shadow_allocate(pool_block *real, uint64_t now);

/* `cacheable` is false for a free that would have gone past any cache. */
void shadow_free(pool_block *real, bool cacheable, uint64_t now);

/* Drops the shelf's idle shadow blocks. */
void shadow_clear(const shelf *closing);

#endif
