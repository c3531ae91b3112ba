/* Reads a trace from start to end and replays it under several settings at once. */
#ifndef POOLSHIM_TUNE_PASS_H
#define POOLSHIM_TUNE_PASS_H

#include <stdio.h>

#include "report/tune/replay.h"

typedef enum { TRIAL_CURRENT, TRIAL_DEFAULT, TRIAL_OTHER } trial_role;

typedef struct {
    trial_role role;
    memory_kind kind;
    settings config;
    replay_result result;
} trial;

/* Set the first three fields and zero the rest. */
typedef struct {
    const char *name;
    FILE *file;
    uint64_t assumed_capacity;
    unsigned passes;
    uint64_t events; /* later passes stop here, in case the trace is still being written */
    bool has_capacity;
    script_totals totals[CACHED_KIND_COUNT];
} trace_source;

/* Fills each trial's result. The first pass prints the warnings; a later one rewinds the file.
 * False, after one line on stderr, if the trace cannot be read. */
bool pass_run(trace_source *source, trial *trials, size_t count);

#endif
