#include "report/tune/present.h"

#include <inttypes.h>
#include <stdlib.h>

#include "report/settings/show.h"
#include "report/writer.h"

/* The settings that a search varies; the first only if the cache was off. */
typedef enum { VARIED_CACHE, VARIED_CAP, VARIED_WASTE, VARIED_IDLE_TIME, VARIED_COUNT } varied;

static const char *const role_names[] = {"current", "default", "trial"};

static const setting *varied_row(memory_kind kind, varied which) {
    static const char *const names[CACHED_KIND_COUNT][VARIED_COUNT] = {
        {"DEVICE_CACHE", "MAX_CACHED", "MAX_WASTE", "IDLE_TIME"},
        {"PINNED_CACHE", "PINNED_MAX_CACHED", "PINNED_MAX_WASTE", "PINNED_IDLE_TIME"},
    };
    return setting_named(span_of(names[kind][which]));
}

static setting_text value_in(const trial *t, varied which) {
    return setting_show(&t->config, varied_row(t->kind, which));
}

static int by_memory_held(const void *left, const void *right) {
    const trial *a = *(const trial *const *)left, *b = *(const trial *const *)right;
    if (a->result.peak_held != b->result.peak_held)
        return a->result.peak_held < b->result.peak_held ? -1 : 1;
    return (a > b) - (a < b);
}

static void print_heading(const tuning *search, memory_kind kind) {
    const script_totals *totals = &search->source.totals[kind];
    const replay_result *current = &search->trials[kind].result;
    printf("%s memory: %" PRIu64 " allocations, peak live %s", kind_name(kind), totals->calls,
           figure_bytes(current->peak_live).text);
    if (search->budget[kind].form != AMOUNT_AUTO)
        printf(", budget %s", figure_bytes(search_budget(search, kind)).text);
    if (!search->source.has_capacity)
        printf(", capacity taken as %s", figure_bytes(current->capacity).text);
    printf("\n  hits: %" PRIu64 " replayed with the current settings", current->hits);
    if (totals->has_outcomes)
        printf(", %" PRIu64 " recorded in the trace", totals->recorded_hits);
    printf("\n\n  %-11s %-10s %-10s %9s %11s %11s\n", "MAX_CACHED", "MAX_WASTE", "IDLE_TIME",
           "hit rate", "misses", "peak held");
}

static void print_row(const tuning *search, const trial *t, bool is_chosen) {
    uint64_t calls = search->source.totals[t->kind].calls;
    printf("  %-11s %-10s %-10s %9s %11" PRIu64 " %11s", value_in(t, VARIED_CAP).text,
           value_in(t, VARIED_WASTE).text, value_in(t, VARIED_IDLE_TIME).text,
           figure_percent(t->result.hits, calls).text, calls - t->result.hits,
           figure_bytes(t->result.peak_held).text);
    if (t->role != TRIAL_OTHER)
        printf("  %s%s", role_names[t->role],
               t->config.cache[t->kind].enabled ? "" : " (cache off)");
    if (t->result.peak_held > search_budget(search, t->kind))
        printf("  over budget");
    puts(is_chosen ? "  <- recommended" : "");
}

static void print_table(const tuning *search, memory_kind kind, const trial *chosen) {
    const trial *shown[SEARCH_MAX_TRIALS];
    size_t count = 0;
    for (const trial *t = search->trials; t < search->trials + search->count; t++)
        if (t->kind == kind &&
            (t == chosen || t->role != TRIAL_OTHER || !search_is_outdone(search, t)))
            shown[count++] = t;
    qsort(shown, count, sizeof(const trial *), by_memory_held);
    print_heading(search, kind);
    for (size_t i = 0; i < count; i++)
        print_row(search, shown[i], shown[i] == chosen);
    putchar('\n');
}

static void print_exports(const tuning *search, const trial *chosen) {
    bool was_on = search->current.cache[chosen->kind].enabled;
    for (varied which = was_on ? VARIED_CAP : VARIED_CACHE; which < VARIED_COUNT; which++)
        printf("export " SETTING_PREFIX "%s=%s\n", varied_row(chosen->kind, which)->name,
               value_in(chosen, which).text);
}

void present_text(const tuning *search, const trial *const chosen[CACHED_KIND_COUNT]) {
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++)
        if (search->source.totals[kind].calls)
            print_table(search, kind, chosen[kind]);
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++)
        if (chosen[kind])
            print_exports(search, chosen[kind]);
}

static void print_record(const tuning *search, const trial *t, bool is_chosen) {
    const script_totals *totals = &search->source.totals[t->kind];
    printf("%s,%s,", kind_name(t->kind), role_names[t->role]);
    for (varied which = VARIED_CACHE; which < VARIED_COUNT; which++)
        printf("%s,", value_in(t, which).text);
    printf("%" PRIu64 ",%" PRIu64 ",", totals->calls, t->result.hits);
    if (totals->has_outcomes)
        printf("%" PRIu64, totals->recorded_hits);
    printf(",%" PRIu64 ",%" PRIu64 ",%d\n", t->result.peak_live, t->result.peak_held, is_chosen);
}

void present_csv(const tuning *search, const trial *const chosen[CACHED_KIND_COUNT]) {
    puts("kind,settings,cache,max_cached,max_waste,idle_time,calls,hits,recorded_hits,"
         "peak_live_bytes,peak_held_bytes,recommended");
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++)
        for (const trial *t = search->trials; t < search->trials + search->count; t++)
            if (t->kind == kind && search->source.totals[kind].calls)
                print_record(search, t, t == chosen[kind]);
}

void present_shortfall(const tuning *search, memory_kind kind) {
    uint64_t least = UINT64_MAX;
    for (const trial *t = search->trials; t < search->trials + search->count; t++)
        if (t->kind == kind && t->result.peak_held < least)
            least = t->result.peak_held;
    notice(LOG_ERROR,
           "no setting fits the %s budget of %s: the program needs %s (%" PRIu64
           " bytes) with nothing cached",
           kind_name(kind), figure_bytes(search_budget(search, kind)).text,
           figure_bytes(least).text, least);
}
