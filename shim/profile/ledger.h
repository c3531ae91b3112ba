/* Every event is recorded here, once: in its site, its book, the timeline and the trace.
 * Under the state lock. */
#ifndef POOLSHIM_LEDGER_H
#define POOLSHIM_LEDGER_H

#include "report/trace/event.h"
#include "shim/cache/context.h"
#include "shim/profile/sites.h"

/* Whether the next block is timed by the precise clock: the early ones are. */
bool ledger_times_precisely(const book *owner, const site *origin);

/* The block has just become live. */
void ledger_allocated(pool_block *block, site *origin, trace_outcome outcome, CUstream stream);

/* The block is about to stop being live. */
void ledger_freed(const pool_block *block, trace_outcome outcome, uint64_t now);

/* Likewise, but it went with its context and the program never freed it. */
void ledger_reclaimed(const pool_block *block);

void ledger_failed(const shelf *home, site *origin, uint64_t size);

void ledger_paid(site *origin, uint64_t driver_ns);

/* The part of a miss that a program without the shim pays on every call. */
void ledger_paid_full_price(site *origin, uint64_t size, uint64_t nanoseconds);

void ledger_paid_to_free(const pool_block *block, uint64_t wait_ns, uint64_t driver_ns);

/* After memory was obtained from the driver or given back. */
void ledger_held_changed(void);

void ledger_flushed(const book *emptied, uint64_t now);
void ledger_context_ended(const context *ended, uint64_t now);

/* The site's counters with bytes_at_peak up to date. */
snapshot_site ledger_describe(site *counted);

/* The peak of live bytes over all devices since the last restart. */
uint64_t ledger_recent_peak(memory_kind kind);
void ledger_restart_peaks(void);

#endif
