/* The words of a trace's Action and Outcome columns. The first three actions are RMM's. */
#ifndef POOLSHIM_TRACE_WORDS_H
#define POOLSHIM_TRACE_WORDS_H

#include "report/trace/event.h"

enum { TRACE_ACTION_COUNT = TRACE_END_CONTEXT + 1, TRACE_OUTCOME_COUNT = OUTCOME_BYPASS + 1 };

static inline const char *trace_action_word(trace_action action) {
    static const char *const words[TRACE_ACTION_COUNT] = {"allocate", "free", "allocate failure",
                                                          "flush", "end context"};
    return words[action];
}

static inline const char *trace_outcome_word(trace_outcome outcome) {
    static const char *const words[TRACE_OUTCOME_COUNT] = {"none", "hit", "miss", "cached",
                                                           "bypass"};
    return words[outcome];
}

#endif
