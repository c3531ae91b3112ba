#include "report/tune/search.h"

#include "pool/budget.h"
#include "report/settings/table.h"

enum {
    LADDER_RUNGS = 8,
    BUDGET_RUNGS = 4,
    FINE_RUNGS = 3,
    WASTE_CHOICES = 3,
    IDLE_CHOICES = 2,
    FIRST_TRIALS = 3 + WASTE_CHOICES
};

_Static_assert(CACHED_KIND_COUNT *(FIRST_TRIALS + (LADDER_RUNGS + BUDGET_RUNGS + FINE_RUNGS + 1) *
                                                      WASTE_CHOICES * IDLE_CHOICES) <=
                   SEARCH_MAX_TRIALS,
               "every trial has a place");

static const amount automatic = {AMOUNT_AUTO, 0};
/* Under a tight budget, memory is better spent on idle blocks than on waste in live ones. */
static const amount wastes[WASTE_CHOICES] = {
    {AMOUNT_AUTO, 0}, {AMOUNT_SHARE, SHARE_WHOLE}, {AMOUNT_SHARE, SHARE_WHOLE / 4}};

static bool same_amount(amount a, amount b) {
    return a.form == b.form && a.value == b.value;
}

static bool is_repeat(const tuning *search, const trial *fresh) {
    const cache_settings *b = &fresh->config.cache[fresh->kind];
    for (const trial *old = search->trials; old < fresh; old++) {
        const cache_settings *a = &old->config.cache[old->kind];
        if (old->kind == fresh->kind && a->enabled == b->enabled &&
            same_amount(a->max_cached, b->max_cached) && same_amount(a->max_waste, b->max_waste) &&
            a->idle_time_ns == b->idle_time_ns)
            return true;
    }
    return false;
}

static trial *add_current(tuning *search, memory_kind kind) {
    trial *fresh = &search->trials[search->count++];
    *fresh = (trial){.role = TRIAL_CURRENT, .kind = kind, .config = search->current};
    return fresh;
}

static void add(tuning *search, trial_role role, memory_kind kind, amount max_cached, amount waste,
                uint64_t idle_time_ns) {
    trial *fresh = add_current(search, kind);
    cache_settings *cache = &fresh->config.cache[kind];
    fresh->role = role;
    cache->enabled = true;
    cache->max_cached = max_cached;
    cache->max_waste = waste;
    cache->idle_time_ns = idle_time_ns;
    search->count -= is_repeat(search, fresh);
}

static uint64_t default_idle_time(memory_kind kind) {
    settings defaults;
    settings_parse(&defaults, NULL, NULL, NULL);
    return defaults.cache[kind].idle_time_ns;
}

/* The widest cap is the card itself, which also bounds the replay's own memory. */
static void add_extremes(tuning *search, memory_kind kind) {
    const amount whole = {AMOUNT_SHARE, SHARE_WHOLE};
    uint64_t idle_time = default_idle_time(kind);
    add(search, TRIAL_DEFAULT, kind, automatic, automatic, idle_time);
    add(search, TRIAL_OTHER, kind, (amount){AMOUNT_BYTES, 0}, automatic, idle_time);
    for (size_t i = 0; i < WASTE_CHOICES; i++)
        add(search, TRIAL_OTHER, kind, whole, wastes[i], idle_time);
}

static void add_rung(tuning *search, memory_kind kind, amount cap, bool tries_keeping) {
    for (size_t i = 0; i < WASTE_CHOICES && (cap.value || cap.form == AMOUNT_AUTO); i++) {
        add(search, TRIAL_OTHER, kind, cap, wastes[i], default_idle_time(kind));
        if (tries_keeping)
            add(search, TRIAL_OTHER, kind, cap, wastes[i], SETTING_UNLIMITED);
    }
}

static amount whole_mebibytes(uint64_t bytes) {
    return (amount){AMOUNT_BYTES, bytes / MIB * MIB};
}

static void add_ladder(tuning *search, memory_kind kind) {
    uint64_t most_idle = 0, least_held = UINT64_MAX, top = MIB;
    bool expired = false;
    for (const trial *t = search->trials; t < search->trials + search->count; t++) {
        if (t->kind == kind) {
            most_idle = larger(most_idle, t->result.peak_idle);
            least_held = smaller(least_held, t->result.peak_held);
            expired |= t->result.expiries > 0;
        }
    }
    /* Blocks that expired were never idle together, so keeping them takes a higher cap. */
    while (top < smaller(most_idle, POOL_LARGEST_REQUEST) * (expired ? 4 : 1))
        top *= 2;
    add_rung(search, kind, automatic, expired);
    for (unsigned rung = LADDER_RUNGS; rung-- > 0;)
        add_rung(search, kind, whole_mebibytes(top >> rung), expired);
    uint64_t budget = search_budget(search, kind);
    uint64_t spare = minus_or_zero(budget, least_held);
    for (unsigned rung = 0; rung < BUDGET_RUNGS && spare < top; rung++)
        add_rung(search, kind,
                 whole_mebibytes(spare + (budget - spare) / (BUDGET_RUNGS - 1) * rung), expired);
}

static bool fits(const tuning *search, const trial *candidate, memory_kind kind) {
    return candidate->kind == kind && candidate->result.peak_held <= search_budget(search, kind);
}

/* Where the budget falls between two rungs, tries caps between them. */
static void add_fine_rungs(tuning *search, memory_kind kind) {
    const trial *best = search_recommend(search, kind);
    const cache_settings *base = best ? &best->config.cache[kind] : NULL;
    if (!base || base->max_cached.form != AMOUNT_BYTES ||
        base->max_cached.value > POOL_LARGEST_REQUEST)
        return;
    bool budget_binds = false;
    for (const trial *t = search->trials; t < search->trials + search->count; t++)
        budget_binds |=
            t->kind == kind && !fits(search, t, kind) && t->result.hits > best->result.hits;
    uint64_t cap = base->max_cached.value;
    for (unsigned rung = 1; rung <= FINE_RUNGS && budget_binds; rung++)
        add_rung(search, kind, whole_mebibytes(cap + cap / (FINE_RUNGS + 1) * rung),
                 base->idle_time_ns == SETTING_UNLIMITED);
}

/* Replays what `add_trials` adds for each kind that the trace has. */
static bool widen(tuning *search, void (*add_trials)(tuning *search, memory_kind kind)) {
    size_t done = search->count;
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++)
        if (search->source.totals[kind].calls)
            add_trials(search, kind);
    return done == search->count ||
           pass_run(&search->source, search->trials + done, search->count - done);
}

bool search_current(tuning *search) {
    add_current(search, KIND_DEVICE);
    add_current(search, KIND_PINNED);
    return pass_run(&search->source, search->trials, search->count);
}

bool search_widely(tuning *search) {
    add_current(search, KIND_DEVICE);
    add_current(search, KIND_PINNED);
    add_extremes(search, KIND_DEVICE);
    add_extremes(search, KIND_PINNED);
    return pass_run(&search->source, search->trials, search->count) && widen(search, add_ladder) &&
           widen(search, add_fine_rungs);
}

uint64_t search_budget(const tuning *search, memory_kind kind) {
    const replay_result *current = &search->trials[kind].result;
    /* A trace that overfills the capacity shows that it was underestimated. */
    uint64_t whole = current->peak_held > current->capacity ? UINT64_MAX : current->capacity;
    return amount_bytes(search->budget[kind], current->capacity, whole);
}

/* Leaving the settings alone, or at their defaults, is worth a tenth more memory. A cap is worth a
 * byte, since it also bounds a run that differs from the trace. */
static uint64_t cost(const trial *candidate) {
    uint64_t held = candidate->result.peak_held;
    if (candidate->role != TRIAL_OTHER)
        return held - held / 11;
    return held + (candidate->config.cache[candidate->kind].max_cached.form == AMOUNT_SHARE);
}

const trial *search_recommend(const tuning *search, memory_kind kind) {
    const trial *end = search->trials + search->count, *best = NULL;
    uint64_t most_hits = 0, leeway = search->source.totals[kind].calls / 200;
    for (const trial *t = search->trials; t < end; t++)
        if (fits(search, t, kind))
            most_hits = larger(most_hits, t->result.hits);
    for (const trial *t = search->trials; t < end; t++)
        if (fits(search, t, kind) && t->result.hits + leeway >= most_hits &&
            (!best || cost(t) < cost(best) ||
             (cost(t) == cost(best) && t->result.hits > best->result.hits)))
            best = t;
    return best;
}

bool search_is_outdone(const tuning *search, const trial *candidate) {
    const replay_result *own = &candidate->result;
    for (const trial *t = search->trials; t < search->trials + search->count; t++) {
        bool ties = t->result.hits == own->hits && t->result.peak_held == own->peak_held;
        if (t->kind == candidate->kind && t->result.hits >= own->hits &&
            t->result.peak_held <= own->peak_held && (!ties || t < candidate))
            return true;
    }
    return false;
}
