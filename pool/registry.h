/* The registry's side of the pool, for the pool's own files. */
#ifndef POOLSHIM_REGISTRY_H
#define POOLSHIM_REGISTRY_H

#include "pool/pool.h"

/* A zeroed record for this address, or NULL if the host is out of memory. */
pool_block *registry_add(pool_registry *registry, uint64_t address);

/* Does nothing to a block that is already unlinked. */
void registry_unlink(pool_registry *registry, pool_block *block);

void registry_recycle(pool_registry *registry, pool_block *block);

#endif
