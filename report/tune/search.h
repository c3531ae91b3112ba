/* Varies MAX_CACHED, MAX_WASTE and IDLE_TIME, for device and for pinned memory, and leaves the
 * other settings as they are. A first pass finds how much a cache with no cap would hold; a second
 * tries a ladder of caps down from there; a third, finer steps if the budget is what stops it. */
#ifndef POOLSHIM_TUNE_SEARCH_H
#define POOLSHIM_TUNE_SEARCH_H

#include "report/tune/pass.h"

enum { SEARCH_MAX_TRIALS = 204 };

typedef struct {
    trace_source source;
    settings current;
    amount budget[CACHED_KIND_COUNT]; /* on peak held; auto for the capacity */
    size_t count;
    trial trials[SEARCH_MAX_TRIALS]; /* the first of each kind has the current settings */
} tuning;

/* Each is false, after one line on stderr, if the trace cannot be read. */
bool search_current(tuning *search);
bool search_widely(tuning *search);

uint64_t search_budget(const tuning *search, memory_kind kind);

/* The trial that holds least among those within budget and close to the best hit rate there.
 * NULL if none is within budget. */
const trial *search_recommend(const tuning *search, memory_kind kind);

/* Whether another trial has at least its hits for at most its memory. Ties go to the earlier. */
bool search_is_outdone(const tuning *search, const trial *candidate);

#endif
