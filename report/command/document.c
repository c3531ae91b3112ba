#include "report/command/document.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/command/command.h"

#define MEBIBYTES(count) ((size_t)(count) << 20)
#define WHITE_SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { FIRST_READ = 65536, PIECE_SIZE = 1 << 20, LARGE_FILE_MIB = 32 };

typedef struct {
    char *bytes; /* terminated */
    size_t size;
} content;

bool document_fault(document *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!file->cause[0])
        (void)vsnprintf(file->cause, sizeof file->cause, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_whole(document *file, int descriptor, content *text) {
    struct stat status;
    size_t expected = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    for (size_t room = 0; expected <= MEBIBYTES(DOCUMENT_MAX_MIB);) {
        if (text->size == room) {
            room = room ? 2 * room : expected + FIRST_READ;
            text->bytes = must(realloc(text->bytes, room + 1));
        }
        ssize_t added =
            TEMP_FAILURE_RETRY(read(descriptor, text->bytes + text->size, room - text->size));
        if (added < 0)
            return document_fault(file, "cannot be read: %s", strerror(errno));
        expected = text->size += (size_t)added;
        text->bytes[text->size] = '\0';
        if (added == 0)
            return true;
    }
    return document_fault(file, "is larger than the limit of %d MiB", DOCUMENT_MAX_MIB);
}

static size_t past_preamble(const content *text) {
    size_t mark = strncmp(text->bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    return mark + strspn(text->bytes + mark, WHITE_SPACE);
}

static bool check_beginning(document *file, const content *text) {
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
    size_t start = past_preamble(text);
    if (start == text->size)
        return document_fault(file, "is empty");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (strncmp(text->bytes + start, mistakes[i].start, strlen(mistakes[i].start)) == 0)
            return document_fault(file, "%s", mistakes[i].cause);
    bool opens = text->bytes[start] == '{' || text->bytes[start] == '[';
    return opens || document_fault(file, "is not a poolshim report: it is not a JSON object");
}

static bool explain(document *file, const content *text, size_t at, enum json_tokener_error error) {
    size_t line = 1, column = 1;
    for (size_t i = 0; i < at; i++) {
        line += text->bytes[i] == '\n';
        column = text->bytes[i] == '\n' ? 1 : column + 1;
    }
    if (error == json_tokener_error_depth)
        return document_fault(file, "is nested deeper than the limit of %d levels",
                              DOCUMENT_MAX_DEPTH);
    if (error == json_tokener_continue)
        return document_fault(file, "is truncated: it ends after %zu bytes, on line %zu", at, line);
    return document_fault(file, "is not valid JSON: line %zu, column %zu: %s", line, column,
                          error ? json_tokener_error_desc(error) : "more follows the end");
}

static size_t peak_resident_bytes(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss * 1024 : 0;
}

/* In pieces, since a file of tiny values can take hundreds of times its size in memory. */
static bool parse_with(json_tokener *parser, document *file, const content *text) {
    size_t at = past_preamble(text),
           most = peak_resident_bytes() + MEBIBYTES(DOCUMENT_MAX_MEMORY_MIB);
    enum json_tokener_error error = json_tokener_continue;
    while (error == json_tokener_continue && at < text->size) {
        if (peak_resident_bytes() > most)
            return document_fault(file, "needs more memory than the limit of %d MiB",
                                  DOCUMENT_MAX_MEMORY_MIB);
        size_t piece = text->size - at < PIECE_SIZE ? text->size - at : PIECE_SIZE;
        file->root = json_tokener_parse_ex(parser, text->bytes + at, (int)piece);
        error = json_tokener_get_error(parser);
        at += error == json_tokener_continue ? piece : json_tokener_get_parse_end(parser);
    }
    at += error ? 0 : strspn(text->bytes + at, WHITE_SPACE);
    return (!error && at == text->size) || explain(file, text, at, error);
}

static bool parse(document *file, const content *text) {
    /* Large files take turns, so that one's memory is not counted against another. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    bool is_large = text->size > MEBIBYTES(LARGE_FILE_MIB);
    json_tokener *parser = must(json_tokener_new_ex(DOCUMENT_MAX_DEPTH));
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
    if (is_large)
        pthread_mutex_lock(&turn);
    bool parsed = parse_with(parser, file, text);
    if (is_large)
        pthread_mutex_unlock(&turn);
    json_tokener_free(parser);
    return parsed;
}

bool document_read(document *file, const char *path) {
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return document_fault(file, "cannot be opened: %s", strerror(errno));
    content text = {0};
    bool parsed = read_whole(file, descriptor, &text) && text.bytes &&
                  check_beginning(file, &text) && parse(file, &text);
    close(descriptor);
    free(text.bytes);
    return parsed;
}

void document_release(document *file) {
    json_object_put(file->root);
    file->root = NULL;
}
