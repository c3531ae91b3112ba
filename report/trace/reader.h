/* Streams the events of a trace, ours or an RMM log, in constant memory.
 *
 * The header is the first line that names the columns, whatever their order, case or separator.
 * Blank rows are skipped. Any other row that cannot be read is an error that names its line,
 * unless it is the unfinished last one. Only what a replay needs is read: `thread`, `stream` and
 * `site` stay 0. An RMM log's events are of device memory on device 0, with no capacity. */
#ifndef POOLSHIM_TRACE_READER_H
#define POOLSHIM_TRACE_READER_H

#include <stdio.h>

#include "report/trace/event.h"

typedef struct trace_reader trace_reader;

typedef enum {
    TRACE_READ_EVENT,
    TRACE_READ_END,
    TRACE_READ_CUT_OFF, /* the end, but in the middle of a line */
    TRACE_READ_ERROR,
} trace_read_status;

/* NULL if out of memory. The file stays the caller's. */
trace_reader *trace_reader_create(FILE *file);

void trace_reader_destroy(trace_reader *reader);

/* Times never decrease: a clock that passes midnight runs on. */
trace_read_status trace_read(trace_reader *reader, trace_event *event);

/* After TRACE_READ_ERROR: the cause, with the line if there is one. */
const char *trace_reader_error(const trace_reader *reader);

uint64_t trace_reader_line(const trace_reader *reader);
uint64_t trace_reader_bytes(const trace_reader *reader);

#endif
