#include "report/profile.h"

#include <string.h>

// clang-format off
#define COUNTER(name, combine) {#name, offsetof(snapshot_counters, name), COMBINE_##combine}
#define ACCOUNT(name, combine) {#name, offsetof(snapshot_account, name), COMBINE_##combine}
#define POINT(name, member, combine) {name, offsetof(snapshot_point, member), COMBINE_##combine}

const field counter_fields[] = {
    COUNTER(calls, SUM), COUNTER(hits, SUM), COUNTER(frees, SUM), COUNTER(failures, SUM),
    COUNTER(bytes, SUM), COUNTER(min_size, LEAST), COUNTER(max_size, MOST),
    COUNTER(live_bytes, SUM), COUNTER(live_blocks, SUM),
    COUNTER(reclaimed_bytes, SUM), COUNTER(reclaimed_blocks, SUM),
    COUNTER(peak_live_bytes, SUM), COUNTER(bytes_at_peak, SUM),
    COUNTER(lifetime_ns, SUM), COUNTER(max_lifetime_ns, MOST),
    COUNTER(driver_ns, SUM), COUNTER(wait_ns, SUM),
    COUNTER(full_price_calls, SUM), COUNTER(full_price_ns, SUM),
    {0},
};

const field account_fields[] = {
    ACCOUNT(capacity, MOST),
    ACCOUNT(calls, SUM), ACCOUNT(hits, SUM), ACCOUNT(frees, SUM), ACCOUNT(failures, SUM),
    ACCOUNT(bytes, SUM), ACCOUNT(live_bytes, SUM), ACCOUNT(live_blocks, SUM),
    ACCOUNT(peak_live_bytes, SUM), ACCOUNT(idle_bytes, SUM), ACCOUNT(peak_held_bytes, SUM),
    ACCOUNT(budget_evictions, SUM), ACCOUNT(idle_evictions, SUM),
    ACCOUNT(out_of_memory_flushes, SUM),
    {0},
};

const field point_fields[] = {
    POINT("time_ns", time_ns, MOST),
    POINT("device_live", live[KIND_DEVICE], SUM), POINT("device_held", held[KIND_DEVICE], SUM),
    POINT("pinned_live", live[KIND_PINNED], SUM), POINT("pinned_held", held[KIND_PINNED], SUM),
    {0},
};
// clang-format on

void fields_combine(const field *fields, void *total, const void *part) {
    for (const field *each = fields; each->name; each++) {
        uint64_t *kept = field_in(total, each), added = field_of(part, each);
        if (each->combine == COMBINE_SUM)
            *kept = saturating_sum(*kept, added);
        else if (each->combine == COMBINE_MOST ? added > *kept : added && (!*kept || added < *kept))
            *kept = added;
    }
}

bool site_name_intern(site_name *name, profile *owner) {
    const char **texts[] = {&name->function, &name->file, &name->module, &name->via, &name->tag};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!(*texts[i] = dictionary_intern(&owner->texts, *texts[i] ? *texts[i] : "")))
            return false;
    return true;
}

uint64_t profile_total(const profile *run, memory_kind kind, size_t account_offset) {
    field which = {.offset = account_offset};
    uint64_t total = 0;
    for (size_t i = 0; i < run->account_count; i++)
        if (run->accounts[i].kind == kind)
            total = saturating_sum(total, field_of(&run->accounts[i], &which));
    return total;
}

bool profile_is_observed(const profile *run) {
    return strcmp(run->mode, "observe") == 0;
}

void profile_release(profile *run) {
    dictionary_release(&run->texts);
    *run = (profile){0};
}
