/* POOLSHIM_TRACE. Events are queued under the state lock, which gives them their order, and are
 * formatted and written outside it. */
#ifndef POOLSHIM_TRACE_WRITER_H
#define POOLSHIM_TRACE_WRITER_H

#include "report/trace/event.h"
#include "shim/runtime.h"

extern atomic_bool trace_is_due;

static inline bool trace_is_wanted(void) {
    return __builtin_expect(config.trace_path[0] != '\0', 0);
}

/* Under the state lock. Fills in the thread. */
void trace_append(trace_event event);

/* The rest are called without it. */
void trace_flush(void);

static inline void trace_write_if_due(void) {
    if (__builtin_expect(atomic_load_explicit(&trace_is_due, memory_order_relaxed), 0))
        trace_flush();
}

/* Flushes, and from now on writes each event at once. */
void trace_finish(void);

/* In a forked child: the queue and the file are the parent's. */
void trace_abandon(void);

#endif
