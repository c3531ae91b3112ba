/* The API's tags, statistics, reports and flushes. */
#include <string.h>

#include "pool/budget.h"
#include "shim/api/entry.h"
#include "shim/cache/flush.h"
#include "shim/cache/mempool.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/profile/reporting.h"
#include "shim/profile/tags.h"

poolshim_status poolshim_tag_push(const char *name) {
    ENTER_API;
    if (!name)
        return POOLSHIM_INVALID_ARGUMENT;
    tag_push(name);
    return POOLSHIM_OK;
}

poolshim_status poolshim_tag_pop(void) {
    ENTER_API;
    return tag_pop() ? POOLSHIM_OK : POOLSHIM_INVALID_ARGUMENT;
}

static void add_book(poolshim_stats *sum, const book *counted) {
    const snapshot_account *totals = &counted->totals;
    sum->calls += totals->calls;
    sum->hits += totals->hits;
    sum->allocated_bytes += totals->bytes;
    sum->live_bytes += totals->live_bytes;
    sum->idle_bytes += counted->account.idle_bytes;
    sum->persistent_bytes += counted->persistent_bytes;
    sum->live_count += totals->live_blocks;
    sum->configured_bytes +=
        smaller(counted->account.policy.max_idle_bytes, UINT64_MAX - sum->configured_bytes);
    sum->initial_bytes += counted->initial_size;
    sum->fallback_in_use |= totals->backing_reason != NULL;
}

poolshim_status poolshim_get_stats(poolshim_memory memory, poolshim_stats *stats, size_t size) {
    ENTER_API;
    if (!stats || !is_valid(memory))
        return POOLSHIM_INVALID_ARGUMENT;
    poolshim_stats sum = {0};
    lock_state();
    for (const book *each = books; each; each = each->next)
        if (each->totals.kind == kind_for(memory))
            add_book(&sum, each);
    sum.peak_bytes = ledger_recent_peak(kind_for(memory));
    unlock_state();
    sum.hit_rate = sum.calls ? (double)sum.hits / (double)sum.calls : 0;
    memset(stats, 0, size);
    memcpy(stats, &sum, smaller(size, sizeof sum));
    return POOLSHIM_OK;
}

poolshim_status poolshim_reset_peak(void) {
    ENTER_API;
    lock_state();
    ledger_restart_peaks();
    unlock_state();
    return POOLSHIM_OK;
}

poolshim_status poolshim_report(void) {
    ENTER_API;
    reporting_write(PUBLISH_ON_REQUEST);
    trace_flush();
    return POOLSHIM_OK;
}

poolshim_status poolshim_trim(size_t keep_bytes) {
    ENTER_API;
    flush_idle(KIND_DEVICE, ALL_DEVICES, keep_bytes);
    return POOLSHIM_OK;
}

poolshim_status poolshim_flush_device(void) {
    ENTER_API;
    flush_idle(KIND_DEVICE, ALL_DEVICES, 0);
    return POOLSHIM_OK;
}

poolshim_status poolshim_flush_pinned(void) {
    ENTER_API;
    flush_idle(KIND_PINNED, ALL_DEVICES, 0);
    return POOLSHIM_OK;
}

poolshim_status poolshim_set_release_threshold(uint64_t bytes) {
    ENTER_API;
    mempool_set_release_threshold(bytes);
    return POOLSHIM_OK;
}
