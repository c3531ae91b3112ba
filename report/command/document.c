#include "report/command/document.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEBIBYTES(count) ((size_t)(count) << 20)

typedef struct {
    document *file;
    int descriptor;
    size_t total, start, end;
    char buffer[65536];
} source;

/* Jansson allocates for every value. From an arena that is quicker, and can be bounded. */
static _Thread_local document *being_parsed;

static void *take_memory(size_t size) {
    document *file = being_parsed;
    file->memory_used += size;
    void *memory = file->memory_used <= MEBIBYTES(DOCUMENT_MAX_MEMORY_MIB)
                       ? arena_take(&file->memory, 1, size)
                       : NULL;
    file->is_too_big |= !memory;
    return memory;
}

static void keep_memory(void *memory) {
    (void)memory;
}

static void prepare_jansson(void) {
    json_set_alloc_funcs(take_memory, keep_memory);
    json_object_seed(0);
}

bool document_fault(document *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!file->cause[0])
        (void)vsnprintf(file->cause, sizeof file->cause, format, arguments);
    va_end(arguments);
    return false;
}

static bool fault_in_size(document *file) {
    return document_fault(file, "is larger than the limit of %d MiB", DOCUMENT_MAX_MIB);
}

static bool refill(source *from) {
    ssize_t size = TEMP_FAILURE_RETRY(read(from->descriptor, from->buffer, sizeof from->buffer));
    if (size < 0)
        return document_fault(from->file, "cannot be read: %s", strerror(errno));
    from->start = 0;
    from->end = (size_t)size;
    from->total += (size_t)size;
    return from->total <= MEBIBYTES(DOCUMENT_MAX_MIB) || fault_in_size(from->file);
}

static size_t supply(void *buffer, size_t room, void *data) {
    source *from = data;
    if (from->file->is_too_big || (from->start == from->end && !refill(from)))
        return (size_t)-1;
    size_t size = from->end - from->start < room ? from->end - from->start : room;
    memcpy(buffer, from->buffer + from->start, size);
    from->start += size;
    return size;
}

static bool begins_with(const source *from, const char *start) {
    return from->end >= strlen(start) && memcmp(from->buffer, start, strlen(start)) == 0;
}

static bool check_beginning(source *from) {
    static const struct {
        const char *start, *cause;
    } mistakes[] = {
        {"poolshim report", "is a text report; this needs the file that POOLSHIM_JSON names"},
        {"Thread,Time,",
         "is a trace, which poolshim tune reads; this needs the file that POOLSHIM_JSON names"},
        {"\x1f\x8b", "is compressed; unpack it, or pipe it in as -"},
        {"\xff\xfe", "is UTF-16; save it as UTF-8"},
        {"\xfe\xff", "is UTF-16; save it as UTF-8"},
    };
    if (!from->end)
        return document_fault(from->file, "is empty");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (begins_with(from, mistakes[i].start))
            return document_fault(from->file, "%s", mistakes[i].cause);
    from->start = begins_with(from, "\xef\xbb\xbf") ? 3 : 0;
    return true;
}

static bool explain(const source *from, const json_error_t *error) {
    document *file = from->file;
    if (file->is_too_big)
        return document_fault(file, "needs more memory than there is, or than the limit of %d MiB",
                              DOCUMENT_MAX_MEMORY_MIB);
    if (json_error_code(error) == json_error_stack_overflow)
        return document_fault(file, "is nested deeper than the limit of %d levels",
                              JSON_PARSER_MAX_DEPTH);
    bool met_the_end = from->end == 0 && strncmp(error->text, "'[' or '{'", 10) != 0;
    if (met_the_end && json_error_code(error) != json_error_end_of_input_expected)
        return document_fault(file, "is truncated: it ends after %zu bytes, on line %d",
                              from->total, error->line);
    return document_fault(file, "is not valid JSON: line %d, column %d: %s", error->line,
                          error->column, error->text);
}

static bool parse(source *from) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_jansson);
    struct stat status;
    if (fstat(from->descriptor, &status) == 0 &&
        (size_t)status.st_size > MEBIBYTES(DOCUMENT_MAX_MIB))
        return fault_in_size(from->file);
    if (!refill(from) || !check_beginning(from))
        return false;
    json_error_t error;
    being_parsed = from->file;
    from->file->root = json_load_callback(supply, from, JSON_REJECT_DUPLICATES, &error);
    being_parsed = NULL;
    return from->file->root && !from->file->is_too_big ? !from->file->cause[0]
                                                       : explain(from, &error);
}

bool document_read(document *file, const char *path) {
    bool is_stdin = strcmp(path, "-") == 0;
    source from = {.file = file,
                   .descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)};
    if (from.descriptor < 0)
        return document_fault(file, "cannot be opened: %s", strerror(errno));
    bool parsed = parse(&from);
    if (!is_stdin)
        close(from.descriptor);
    return parsed;
}

void document_release(document *file) {
    arena_release(&file->memory);
    file->root = NULL;
}
