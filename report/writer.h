/* Buffered output that allocates nothing, and figures that ignore the locale.
 * The first error sticks, so callers check once, at writer_finish. */
#ifndef POOLSHIM_WRITER_H
#define POOLSHIM_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int descriptor, error;
    bool is_inside_html; /* JSON strings then escape the characters of markup */
    size_t length;
    char buffer[16384];
} writer;

void put_bytes(writer *out, const char *bytes, size_t size);
void put(writer *out, const char *text);
void put_number(writer *out, uint64_t number);

/* For the project's own words and figures, up to 511 bytes. Foreign text needs put_escaped. */
void put_format(writer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Safe for a terminal, and cut with "..." past `most` characters. */
void put_clipped(writer *out, const char *text, size_t most);
void put_escaped(writer *out, const char *text);

/* Quoted; NULL gives null. A byte that is not UTF-8 becomes the text \xNN. */
void put_json_string(writer *out, const char *text);

/* False, with errno set, if anything was lost. */
bool writer_finish(writer *out);

typedef struct {
    char text[32];
} figure;

figure figure_bytes(uint64_t bytes);
figure figure_duration(uint64_t ns);
figure figure_count(uint64_t count);

/* Rounded down, so that 100.0% means all; "-" if `whole` is 0. */
figure figure_percent(uint64_t part, uint64_t whole);

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
