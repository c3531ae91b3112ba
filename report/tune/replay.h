/* One kind of memory under one set of settings. It makes the same calls to pool/ as the shim
 * does, in the same order, and obtains no memory for the blocks. */
#ifndef POOLSHIM_TUNE_REPLAY_H
#define POOLSHIM_TUNE_REPLAY_H

#include "report/settings/settings.h"
#include "report/tune/script.h"

/* Bytes are those of the device that needed the most; counts are summed. */
typedef struct {
    uint64_t hits, expiries;
    uint64_t peak_live, peak_idle, peak_held;
    uint64_t capacity;
} replay_result;

typedef struct pool_replay pool_replay;

/* `config` must outlive it. `capacity` stands in where the trace has none. NULL if out of memory.
 */
pool_replay *replay_create(const settings *config, memory_kind kind, uint64_t capacity);

/* Runs the steps of its kind. False if out of memory. */
bool replay_run(pool_replay *replay, const replay_step *steps, size_t count);

/* Destroys the replay. */
replay_result replay_finish(pool_replay *replay);

#endif
