/* A text file's lines, through one fixed buffer. Lines end in LF, CRLF or CR. The text is ASCII
 * or a superset of it, or UTF-16; any byte-order mark is dropped. */
#ifndef POOLSHIM_TRACE_LINES_H
#define POOLSHIM_TRACE_LINES_H

#include <stdio.h>

#include "report/settings/span.h"

enum { LINE_LIMIT = 64 * 1024 };

typedef enum {
    LINE_WHOLE,
    LINE_UNFINISHED, /* the last, with no line end */
    LINE_NONE,       /* the end of the file */
    LINE_TOO_LONG,
    LINE_UNREADABLE, /* see errno */
} line_status;

/* Set `file` and zero the rest. */
typedef struct {
    FILE *file;
    uint64_t number; /* of the latest line, from 1 */
    uint64_t bytes_read;
    enum { TEXT_UNKNOWN, TEXT_NARROW, TEXT_UTF16_LE, TEXT_UTF16_BE } encoding;
    bool after_carriage_return;
    size_t start, end;
    char buffer[3 * LINE_LIMIT];
} line_reader;

/* The line is valid until the next call. */
line_status lines_next(line_reader *lines, span *line);

#endif
