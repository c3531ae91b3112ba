#include "report/advice.h"

#include "report/symbols/roles.h"

#define TOTAL(name) profile_total(given->run, kind, offsetof(snapshot_account, name))

enum {
    MOST_LINES = 3,
    MANY_CALLS = 100,
    MANY_BLOCKS = 16,
    FUNCTION_WIDTH = 32,
    MILLISECOND = 1000000
};

typedef struct {
    writer *out;
    const profile *run;
    const row_list *rows;
    unsigned lines;
} adviser;

typedef uint64_t row_score(const report_row *row, const profile *run);

static bool begin_line(adviser *given) {
    if (given->lines == MOST_LINES)
        return false;
    put(given->out, given->lines++ ? "        " : "Advice: ");
    return true;
}

/* Begins a line with the place of the row that scores highest, if any scores at all. */
static const snapshot_counters *begin_with_worst(adviser *given, row_score *score) {
    const report_row *worst = NULL;
    uint64_t highest = 0;
    for (size_t i = 0; i < given->rows->count; i++) {
        const report_row *row = given->rows->items[i];
        bool is_editable = *row->name.module && role_of_module(row->name.module) == ROLE_USER;
        uint64_t value = is_editable ? score(row, given->run) : 0;
        if (value > highest) {
            highest = value;
            worst = row;
        }
    }
    if (!worst || !begin_line(given))
        return NULL;
    put_place(given->out, &worst->name, FUNCTION_WIDTH);
    return &worst->counters;
}

static bool is_tenth_of_run(const profile *run, uint64_t ns) {
    return ns >= MILLISECOND && ns / run->process_count >= run->elapsed_ns / 10;
}

static void advise_caching(adviser *given) {
    const snapshot_counters *total = &given->rows->total.counters;
    if (profile_is_observed(given->run) && total->hits && begin_line(given))
        put_format(given->out,
                   "nothing was cached; POOLSHIM_MODE=cache would serve %s of these calls\n",
                   figure_percent(total->hits, total->calls).text);
}

static void advise_on_evictions(adviser *given, memory_kind kind, uint64_t evictions,
                                const char *cause, const char *setting) {
    if (evictions >= MANY_BLOCKS && evictions >= TOTAL(calls) / 10 && begin_line(given))
        put_format(given->out, "%s %s blocks were released %s; raise POOLSHIM_%s%s\n",
                   figure_count(evictions).text, kind_name(kind), cause,
                   kind == KIND_PINNED ? "PINNED_" : "", setting);
}

static void advise_on_cache(adviser *given, memory_kind kind) {
    const char *prefix = kind == KIND_PINNED ? "PINNED_" : "";
    uint64_t flushes = TOTAL(out_of_memory_flushes);
    if (flushes >= MANY_BLOCKS && begin_line(given))
        put_format(given->out,
                   "%s memory ran out %s times and was flushed; lower POOLSHIM_%sMAX_CACHED\n",
                   kind_name(kind), figure_count(flushes).text, prefix);
    else
        advise_on_evictions(given, kind, TOTAL(budget_evictions), "to stay in budget",
                            "MAX_CACHED");
    /* Blocks that idled out once, at the end of a phase, cost nothing. */
    if (TOTAL(hits) < TOTAL(calls) / 2)
        advise_on_evictions(given, kind, TOTAL(idle_evictions), "after lying idle", "IDLE_TIME");
}

static void advise_on_waiting(adviser *given) {
    const snapshot_counters *total = &given->rows->total.counters;
    if (total->frees >= MANY_CALLS && is_tenth_of_run(given->run, total->wait_ns) &&
        begin_line(given))
        put_format(
            given->out,
            "frees waited %s for the device; POOLSHIM_FREE=ordered lets the host run ahead\n",
            figure_duration(total->wait_ns).text);
}

static uint64_t growth_score(const report_row *row, const profile *run) {
    const snapshot_counters *sum = &row->counters;
    bool piles_up =
        sum->live_blocks / run->process_count >= MANY_CALLS && sum->frees <= sum->live_blocks;
    return piles_up && run->is_final ? sum->live_bytes : 0;
}

static uint64_t hoisting_score(const report_row *row, const profile *run) {
    const snapshot_counters *sum = &row->counters;
    bool one_at_a_time = row->highest_site_peak / run->process_count <= sum->max_size;
    bool repeats = sum->frees / run->process_count / row->stack_count >= MANY_CALLS;
    if (!repeats || !one_at_a_time)
        return 0;
    return saturating_sum(sum->calls, saturating_sum(sum->driver_ns, sum->wait_ns));
}

static uint64_t uncached_score(const report_row *row, const profile *run) {
    const snapshot_counters *sum = &row->counters;
    bool matters = sum->frees >= MANY_BLOCKS && is_tenth_of_run(run, sum->driver_ns);
    return matters && (int)row->name.kind >= CACHED_KIND_COUNT ? sum->driver_ns : 0;
}

static void advise_on_sites(adviser *given) {
    const snapshot_counters *sum = begin_with_worst(given, growth_score);
    if (sum)
        put_format(given->out, " never freed %s of its %s blocks; look for a leak\n",
                   figure_count(sum->live_blocks).text, figure_count(sum->calls).text);
    if ((sum = begin_with_worst(given, uncached_score)))
        put_format(given->out, " spent %s on memory that is not cached; reuse it\n",
                   figure_duration(sum->driver_ns).text);
    if ((sum = begin_with_worst(given, hoisting_score)))
        put_format(given->out, " allocates %s times; hoist one %s block out of its loop\n",
                   figure_count(sum->calls).text, figure_bytes(sum->max_size).text);
}

void advice_write(writer *out, const profile *run, const row_list *rows) {
    adviser given = {out, run, rows, 0};
    advise_caching(&given);
    advise_on_cache(&given, KIND_DEVICE);
    advise_on_cache(&given, KIND_PINNED);
    advise_on_waiting(&given);
    advise_on_sites(&given);
}
