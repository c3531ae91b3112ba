/* What the settings mean to the pool, for the shim and the trace replay alike. */
#ifndef POOLSHIM_POLICY_H
#define POOLSHIM_POLICY_H

#include "pool/pool.h"
#include "report/settings/settings.h"

/* Part of the default budget is left to the cudaMemPool beneath a device cache. */
#define POLICY_PEAK_ALLOWANCE (256 * MIB)
#define POLICY_MEMPOOL_SHARE (128 * MIB)

/* `capacity` is the card's memory, or the RAM that the process may use. Times are nanoseconds. */
pool_policy policy_from_settings(const settings *config, memory_kind kind, int device,
                                 uint64_t capacity);

#endif
