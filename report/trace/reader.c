#include "report/trace/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "report/settings/table.h"
#include "report/trace/cells.h"
#include "report/trace/lines.h"
#include "report/trace/words.h"

enum { MOST_TITLE_ROWS = 100, ABSENT = CELLS_MAX };

/* Those before COLUMN_KIND are RMM's too. */
typedef enum {
    COLUMN_TIME,
    COLUMN_ACTION,
    COLUMN_POINTER,
    COLUMN_SIZE,
    COLUMN_KIND,
    COLUMN_OUTCOME,
    COLUMN_DEVICE,
    COLUMN_CONTEXT,
    COLUMN_FLAGS,
    COLUMN_CAPACITY,
    COLUMN_VERSION,
    COLUMN_COUNT
} column;

static const struct {
    const char *name, *holds;
} columns[COLUMN_COUNT] = {
    {"Time", "a time such as 00:01:02.000003"},
    {"Action", "allocate, free, allocate failure, flush or end context"},
    {"Pointer", "an address such as 0x7f0000200000"},
    {"Size", "a whole number of bytes, in plain digits, up to 256 TiB"},
    {"Kind", "device, pinned, async, managed or virtual"},
    {"Outcome", "hit, miss, cached, bypass or none"},
    {"Device", "a CUDA ordinal or -1"},
    {"Context", "a whole number"},
    {"Flags", "a whole number of 32 bits"},
    {"Capacity", "a whole number of bytes"},
    {"Version", "a version number"},
};

struct trace_reader {
    char separator; /* 0 until the header is found */
    bool is_ours;
    number_style numbers;
    size_t position[COLUMN_COUNT];
    size_t width; /* of the header */
    cell_row row;
    uint64_t now_ns, wrapped_ns;
    char error[320];
    line_reader lines;
};

trace_reader *trace_reader_create(FILE *file) {
    trace_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->lines.file = file;
    return reader;
}

void trace_reader_destroy(trace_reader *reader) {
    free(reader);
}

const char *trace_reader_error(const trace_reader *reader) {
    return reader->error;
}

uint64_t trace_reader_line(const trace_reader *reader) {
    return reader->lines.number;
}

uint64_t trace_reader_bytes(const trace_reader *reader) {
    return reader->lines.bytes_read;
}

__attribute__((format(printf, 2, 3))) static bool reject_line(trace_reader *reader,
                                                              const char *format, ...) {
    size_t used = (size_t)snprintf(reader->error, sizeof reader->error, "line %" PRIu64 ": ",
                                   reader->lines.number);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reader->error + used, sizeof reader->error - used, format, arguments);
    va_end(arguments);
    return false;
}

static bool reject_file(trace_reader *reader, const char *cause) {
    (void)snprintf(reader->error, sizeof reader->error, "%s", cause);
    return false;
}

static bool reject_status(trace_reader *reader, line_status status) {
    if (status == LINE_UNREADABLE)
        return reject_file(reader, strerror(errno));
    return reject_line(reader, "longer than %d KiB, which no row of a trace is", LINE_LIMIT / 1024);
}

static size_t find_cell(const cell_row *row, size_t from, const char *name) {
    for (size_t i = from; i < row->count; i++)
        if (span_equals(row->cells[i], span_of(name)))
            return i;
    return ABSENT;
}

/* Three of the four names that every trace has, so that a missing one can be pointed out. */
static bool looks_like_header(const cell_row *row) {
    unsigned named = 0;
    for (column c = 0; c < COLUMN_KIND; c++)
        named += find_cell(row, 0, columns[c].name) != ABSENT;
    return named >= COLUMN_KIND - 1;
}

static bool adopt_header(trace_reader *reader) {
    reader->width = reader->row.filled;
    /* Where commas part the cells, the point is the decimal mark. */
    reader->numbers.group_mark = reader->separator == ',' ? ',' : '\0';
    for (column c = 0; c < COLUMN_COUNT; c++) {
        reader->position[c] = find_cell(&reader->row, 0, columns[c].name);
        if (find_cell(&reader->row, reader->position[c] + 1, columns[c].name) != ABSENT)
            return reject_line(reader, "the header has two %s columns", columns[c].name);
        reader->is_ours |= c >= COLUMN_KIND && reader->position[c] != ABSENT;
    }
    for (column c = 0; c < (reader->is_ours ? COLUMN_COUNT : COLUMN_KIND); c++)
        if (reader->position[c] == ABSENT)
            return reject_line(reader, "the header has no %s column", columns[c].name);
    return true;
}

/* 0 if the line is no header with any separator. */
static char header_separator(cell_row *row, span line) {
    for (const char *separator = ",;\t|"; *separator; separator++)
        if (cells_split(row, line, *separator) && looks_like_header(row))
            return *separator;
    return 0;
}

static bool read_header(trace_reader *reader) {
    while (reader->lines.number <= MOST_TITLE_ROWS) {
        span line;
        line_status status = lines_next(&reader->lines, &line);
        if (status == LINE_UNREADABLE)
            return reject_status(reader, status);
        if (status == LINE_NONE || status == LINE_TOO_LONG)
            break;
        reader->separator = header_separator(&reader->row, line);
        if (reader->separator)
            return adopt_header(reader);
    }
    if (!reader->lines.bytes_read)
        return reject_file(reader, "the file is empty");
    return reject_file(reader, "not a trace: no header such as Thread,Time,Action,Pointer,Size,"
                               "Stream at line 1 or within 100 lines of it");
}

static span cell_of(const trace_reader *reader, column c) {
    return reader->row.cells[reader->position[c]];
}

static bool reject_cell(trace_reader *reader, column c) {
    if (looks_like_header(&reader->row))
        return reject_line(reader, "a second header; a trace holds one process's events");
    if (reader->numbers.was_ambiguous)
        return reject_line(reader, "%s \"%s\" is ambiguous; save it with no thousands separator",
                           columns[c].name, span_show(cell_of(reader, c)).text);
    return reject_line(reader, "%s is \"%s\", but must be %s", columns[c].name,
                       span_show(cell_of(reader, c)).text, columns[c].holds);
}

static bool read_integer(trace_reader *reader, column c, uint64_t most, uint64_t *value) {
    return (cell_integer(cell_of(reader, c), &reader->numbers, value) && *value <= most) ||
           reject_cell(reader, c);
}

static bool is_word(span cell, const char *word) {
    size_t i = 0;
    while (i < cell.length && word[i] && ascii_lower(cell.start[i]) == word[i])
        i++;
    return i == cell.length && !word[i];
}

static bool read_action(trace_reader *reader, trace_action *action) {
    for (*action = 0; (unsigned)*action < TRACE_ACTION_COUNT; ++*action)
        if (is_word(cell_of(reader, COLUMN_ACTION), trace_action_word(*action)))
            return true;
    return reject_cell(reader, COLUMN_ACTION);
}

static bool read_kind(trace_reader *reader, memory_kind *kind) {
    for (*kind = 0; (unsigned)*kind < KIND_COUNT; ++*kind)
        if (is_word(cell_of(reader, COLUMN_KIND), kind_name(*kind)))
            return true;
    return reject_cell(reader, COLUMN_KIND);
}

static bool read_outcome(trace_reader *reader, trace_outcome *outcome) {
    for (*outcome = 0; (unsigned)*outcome < TRACE_OUTCOME_COUNT; ++*outcome)
        if (is_word(cell_of(reader, COLUMN_OUTCOME), trace_outcome_word(*outcome)))
            return true;
    return reject_cell(reader, COLUMN_OUTCOME);
}

static bool read_device(trace_reader *reader, int *device) {
    span cell = cell_of(reader, COLUMN_DEVICE);
    /* Some locales have a spreadsheet write the minus sign U+2212. */
    if (is_word(cell, "\xE2\x88\x92"
                      "1"))
        cell = span_of("-1");
    bool negative = span_skip(&cell, '-');
    uint64_t ordinal = 0;
    if (!cell_integer(cell, &reader->numbers, &ordinal) ||
        (negative ? ordinal != 1 : ordinal >= SETTING_MAX_DEVICES))
        return reject_cell(reader, COLUMN_DEVICE);
    *device = negative ? -1 : (int)ordinal;
    return true;
}

/* Threads log a little out of order, which is evened out; a long step back is a new day. */
static bool read_time(trace_reader *reader, uint64_t *time_ns) {
    clock_reading reading;
    if (!cell_time(cell_of(reader, COLUMN_TIME), &reading))
        return reject_cell(reader, COLUMN_TIME);
    if (reading.ns + reader->wrapped_ns + reading.period_ns / 2 < reader->now_ns)
        reader->wrapped_ns += reading.period_ns;
    uint64_t ns = reading.ns + reader->wrapped_ns;
    bool is_from_yesterday = reader->wrapped_ns && ns > reader->now_ns &&
                             reading.ns < reading.period_ns &&
                             ns - reader->now_ns > reading.period_ns - NS_PER_SECOND;
    if (ns > reader->now_ns && !is_from_yesterday)
        reader->now_ns = ns;
    *time_ns = reader->now_ns;
    return true;
}

static bool read_version(trace_reader *reader) {
    uint64_t version = 0;
    if (!read_integer(reader, COLUMN_VERSION, UINT64_MAX, &version))
        return false;
    if (version > TRACE_VERSION)
        return reject_line(reader, "trace version %" PRIu64 " is newer than this poolshim's, %d",
                           version, TRACE_VERSION);
    return version || reject_cell(reader, COLUMN_VERSION);
}

static bool read_our_columns(trace_reader *reader, trace_event *event) {
    uint64_t flags = 0;
    if (!read_version(reader) || !read_kind(reader, &event->kind) ||
        !read_outcome(reader, &event->outcome) || !read_device(reader, &event->device) ||
        !read_integer(reader, COLUMN_CONTEXT, UINT64_MAX, &event->context) ||
        !read_integer(reader, COLUMN_FLAGS, UINT32_MAX, &flags))
        return false;
    event->flags = (uint32_t)flags;
    return cell_rounded_integer(cell_of(reader, COLUMN_CAPACITY), &reader->numbers,
                                &event->capacity) ||
           reject_cell(reader, COLUMN_CAPACITY);
}

/* A request that failed can have any size. One that succeeded fits in an address space. */
static bool read_size(trace_reader *reader, trace_event *event) {
    if (event->action != TRACE_ALLOCATE_FAILURE)
        return read_integer(reader, COLUMN_SIZE, UINT64_C(1) << 48, &event->size);
    return cell_rounded_integer(cell_of(reader, COLUMN_SIZE), &reader->numbers, &event->size) ||
           reject_cell(reader, COLUMN_SIZE);
}

static bool has_every_cell(trace_reader *reader) {
    const cell_row *row = &reader->row;
    size_t found = row->count < reader->width ? row->count : row->filled;
    return (row->count >= reader->width && row->filled <= reader->width) ||
           reject_line(reader, "the header has %zu cells, and this row %zu", reader->width, found);
}

static bool read_row(trace_reader *reader, trace_event *event) {
    *event = (trace_event){.kind = KIND_DEVICE};
    return has_every_cell(reader) && (!reader->is_ours || read_our_columns(reader, event)) &&
           read_action(reader, &event->action) && read_time(reader, &event->time_ns) &&
           (cell_address(cell_of(reader, COLUMN_POINTER), &reader->numbers, &event->pointer) ||
            reject_cell(reader, COLUMN_POINTER)) &&
           read_size(reader, event);
}

/* DOS tools end a file with Ctrl-Z. */
static bool is_blank(const cell_row *row) {
    return !row->filled || (row->filled == 1 && is_word(row->cells[0], "\x1A"));
}

trace_read_status trace_read(trace_reader *reader, trace_event *event) {
    if (!reader->separator && !read_header(reader))
        return TRACE_READ_ERROR;
    for (;;) {
        span line;
        line_status status = lines_next(&reader->lines, &line);
        if (status == LINE_NONE)
            return TRACE_READ_END;
        if (status != LINE_WHOLE && status != LINE_UNFINISHED) {
            reject_status(reader, status);
            return TRACE_READ_ERROR;
        }
        bool is_split = cells_split(&reader->row, line, reader->separator) ||
                        reject_line(reader, "a quote is not closed at the end of its cell");
        if (is_split && is_blank(&reader->row))
            continue;
        if (is_split && read_row(reader, event))
            return TRACE_READ_EVENT;
        return status == LINE_UNFINISHED ? TRACE_READ_CUT_OFF : TRACE_READ_ERROR;
    }
}
