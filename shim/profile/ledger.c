#include "shim/profile/ledger.h"

#include "pool/budget.h"
#include "shim/cache/block.h"
#include "shim/clock.h"
#include "shim/profile/timeline.h"
#include "shim/profile/trace_writer.h"
#include "shim/runtime.h"

enum { PRECISE_CALLS_OF_A_SITE = 4, PRECISE_CALLS_OF_A_BOOK = 2048 };

_Static_assert(MOST_SITES <= UINT16_MAX + 1, "a block keeps its site in 16 bits");

/* Each new peak starts an epoch. A site that has not changed since holds what it held then, so it
 * notes its share just before its next change, and a peak costs nothing per site. */
static struct { uint64_t live, peak, recent_peak, epoch; } kinds[KIND_COUNT];

static void catch_up(site *counted) {
    if (counted->peak_epoch == kinds[counted->kind].epoch)
        return;
    counted->peak_epoch = kinds[counted->kind].epoch;
    counted->counters.bytes_at_peak = counted->counters.live_bytes;
}

static trace_event event_in(const book *owner, trace_action action, uint64_t now) {
    return (trace_event){.time_ns = minus_or_zero(now, runtime_start_time),
                         .action = action,
                         .kind = owner->totals.kind,
                         .device = owner->totals.device,
                         .capacity = owner->totals.capacity};
}

static trace_event event_on(const shelf *home, trace_action action, uint64_t now) {
    trace_event event = event_in(home->book, action, now);
    event.context = home->context ? home->context->id : 0;
    event.flags = home->flags;
    return event;
}

static __attribute__((noinline)) void trace_block(const pool_block *block, trace_action action,
                                                  trace_outcome outcome, CUstream stream,
                                                  uint64_t now) {
    trace_event event = event_on(shelf_of(block), action, now);
    event.pointer = block->address;
    event.size = block->requested;
    event.stream = (uintptr_t)stream;
    event.outcome = outcome;
    event.site = block->site;
    trace_append(event);
}

bool ledger_times_precisely(const book *owner, const site *origin) {
    return owner->totals.calls < PRECISE_CALLS_OF_A_BOOK ||
           origin->counters.calls < PRECISE_CALLS_OF_A_SITE || trace_is_wanted();
}

static void count_in_site(site *origin, uint64_t size, bool hit) {
    snapshot_counters *counters = &origin->counters;
    catch_up(origin);
    counters->min_size = counters->calls ? smaller(counters->min_size, size) : size;
    counters->max_size = larger(counters->max_size, size);
    counters->calls++;
    counters->hits += hit;
    counters->bytes += size;
    counters->live_blocks++;
    counters->live_bytes += size;
    counters->peak_live_bytes = larger(counters->peak_live_bytes, counters->live_bytes);
}

static void count_in_book(book *owner, uint64_t size, bool hit) {
    snapshot_account *totals = &owner->totals;
    totals->calls++;
    totals->hits += hit;
    totals->bytes += size;
    totals->live_blocks++;
    totals->live_bytes += size;
    totals->peak_live_bytes = larger(totals->peak_live_bytes, totals->live_bytes);
    owner->payer->charged += size;
}

static void set_live(memory_kind kind, uint64_t live) {
    kinds[kind].live = live;
    if ((int)kind < CACHED_KIND_COUNT)
        timeline_set_live(kind, live);
    if (live <= kinds[kind].recent_peak)
        return;
    kinds[kind].recent_peak = live;
    kinds[kind].epoch += live > kinds[kind].peak;
    kinds[kind].peak = larger(kinds[kind].peak, live);
}

void ledger_allocated(pool_block *block, site *origin, trace_outcome outcome, CUstream stream) {
    book *owner = shelf_of(block)->book;
    block->site = (uint16_t)origin->id;
    timeline_advance(block->since);
    count_in_site(origin, block->requested, outcome == OUTCOME_HIT);
    count_in_book(owner, block->requested, outcome == OUTCOME_HIT);
    set_live(origin->kind, kinds[origin->kind].live + block->requested);
    if (block->marks & MARK_PERSISTENT)
        owner->persistent_bytes += block->requested;
    if (trace_is_wanted())
        trace_block(block, TRACE_ALLOCATE, outcome, stream, block->since);
}

static site *count_out(const pool_block *block) {
    book *owner = shelf_of(block)->book;
    site *origin = sites_by_id(block->site);
    catch_up(origin);
    origin->counters.live_blocks--;
    origin->counters.live_bytes -= block->requested;
    owner->totals.live_blocks--;
    owner->totals.live_bytes -= block->requested;
    owner->payer->charged -= block->requested;
    if (block->marks & MARK_PERSISTENT)
        owner->persistent_bytes -= block->requested;
    set_live(origin->kind, kinds[origin->kind].live - block->requested);
    return origin;
}

void ledger_freed(const pool_block *block, trace_outcome outcome, uint64_t now) {
    timeline_advance(now);
    snapshot_counters *counters = &count_out(block)->counters;
    uint64_t lifetime = minus_or_zero(now, block->since);
    counters->frees++;
    counters->lifetime_ns += lifetime;
    /* One coarse reading can be a whole tick out. */
    if (block->marks & MARK_PRECISE || lifetime > LONGEST_TICK)
        counters->max_lifetime_ns = larger(counters->max_lifetime_ns, lifetime);
    shelf_of(block)->book->totals.frees++;
    if (trace_is_wanted())
        trace_block(block, TRACE_FREE, outcome, NULL, now);
}

void ledger_reclaimed(const pool_block *block) {
    snapshot_counters *counters = &count_out(block)->counters;
    counters->reclaimed_blocks++;
    counters->reclaimed_bytes += block->requested;
}

void ledger_failed(const shelf *home, site *origin, uint64_t size) {
    origin->counters.failures++;
    home->book->totals.failures++;
    if (!trace_is_wanted())
        return;
    trace_event event = event_on(home, TRACE_ALLOCATE_FAILURE, clock_precise());
    event.size = size;
    event.site = origin->id;
    trace_append(event);
}

void ledger_paid(site *origin, uint64_t driver_ns) {
    origin->counters.driver_ns += driver_ns;
}

/* The driver's first allocation of a kind may include its own start-up. That one stands only until
 * a second shows it to have been out of all proportion. */
void ledger_paid_full_price(site *origin, uint64_t size, uint64_t nanoseconds) {
    enum { DISPROPORTION = 4 };
    static struct {
        site *origin;
        uint64_t size, nanoseconds, samples;
    } firsts[CACHED_KIND_COUNT];
    __typeof__(*firsts) *first = &firsts[origin->kind];
    origin->counters.full_price_calls++;
    origin->counters.full_price_ns += nanoseconds;
    if (++first->samples == 1) {
        first->origin = origin;
        first->size = size;
        first->nanoseconds = nanoseconds;
    } else if (first->samples == 2 &&
               first->nanoseconds > DISPROPORTION * nanoseconds * larger(first->size / size, 1)) {
        first->origin->counters.full_price_calls--;
        first->origin->counters.full_price_ns -= first->nanoseconds;
    }
}

void ledger_paid_to_free(const pool_block *block, uint64_t wait_ns, uint64_t driver_ns) {
    snapshot_counters *counters = &sites_by_id(block->site)->counters;
    counters->wait_ns += wait_ns;
    counters->driver_ns += driver_ns;
    if (driver_ns && shelf_of(block)->shadow)
        counters->full_price_ns += driver_ns;
}

void ledger_held_changed(void) {
    uint64_t held[KIND_COUNT] = {0};
    for (const book *each = books; each; each = each->next)
        held[each->totals.kind] += each->account.live_bytes + each->account.idle_bytes;
    timeline_advance(clock_precise());
    timeline_set_held(KIND_DEVICE, held[KIND_DEVICE]);
    timeline_set_held(KIND_PINNED, held[KIND_PINNED]);
}

void ledger_flushed(const book *emptied, uint64_t now) {
    ledger_held_changed();
    if (trace_is_wanted())
        trace_append(event_in(emptied, TRACE_FLUSH, now));
}

void ledger_context_ended(const context *ended, uint64_t now) {
    ledger_held_changed();
    trace_event event = event_in(ended->book, TRACE_END_CONTEXT, now);
    event.context = ended->id;
    if (trace_is_wanted())
        trace_append(event);
}

snapshot_site ledger_describe(site *counted) {
    catch_up(counted);
    return sites_describe(counted);
}

uint64_t ledger_recent_peak(memory_kind kind) {
    return kinds[kind].recent_peak;
}

void ledger_restart_peaks(void) {
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        kinds[kind].recent_peak = kinds[kind].live;
}
