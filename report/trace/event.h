/* One row of a trace. The first six columns are those of RMM's log. */
#ifndef POOLSHIM_TRACE_EVENT_H
#define POOLSHIM_TRACE_EVENT_H

#include <stddef.h>
#include <stdint.h>

#include "report/kind.h"

enum { TRACE_VERSION = 1, TRACE_ROW_MAX = 256 };

#define TRACE_HEADER                                                                          \
    "Thread,Time,Action,Pointer,Size,Stream,Kind,Outcome,Device,Context,Flags,Capacity,Site," \
    "Version\n"

typedef enum {
    TRACE_ALLOCATE,
    TRACE_FREE,
    TRACE_ALLOCATE_FAILURE,
    TRACE_FLUSH,       /* every idle block of this kind and device was released */
    TRACE_END_CONTEXT, /* the context's blocks, live and idle, are gone */
} trace_action;

typedef enum {
    OUTCOME_NONE,
    OUTCOME_HIT,
    OUTCOME_MISS,
    OUTCOME_CACHED, /* a freed block was offered to the cache */
    /* The cache was not asked, whatever the settings: a capture was open, the block had been
     * shared or was freed in stream order, or its kind is never cached. Such an allocation is
     * admitted at its requested size and never reused. */
    OUTCOME_BYPASS,
} trace_outcome;

typedef struct {
    uint64_t thread;
    uint64_t time_ns; /* since the trace began */
    trace_action action;
    uint64_t pointer, size, stream;
    memory_kind kind;
    trace_outcome outcome;
    int device;        /* -1 for pinned memory */
    uint64_t context;  /* the driver's id for it */
    uint32_t flags;    /* of a pinned block */
    uint64_t capacity; /* of the card, or the RAM that the process may use */
    uint32_t site;
} trace_event;

/* Writes the event's line, unterminated, and returns its length. No allocation, no locale. */
size_t trace_format(char row[TRACE_ROW_MAX], const trace_event *event);

#endif
