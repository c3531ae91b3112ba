/* Pieces of text and the numbers in them, read without the locale or a terminating zero. */
#ifndef POOLSHIM_SPAN_H
#define POOLSHIM_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *start;
    size_t length;
} span;

static inline span span_of(const char *text) {
    return (span){text, strlen(text)};
}

static inline span span_after(span text, size_t count) {
    return (span){text.start + count, text.length - count};
}

static inline bool ascii_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline int ascii_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Drops the first character if it is `c`. */
static inline bool span_skip(span *text, char c) {
    if (!text->length || *text->start != c)
        return false;
    *text = span_after(*text, 1);
    return true;
}

/* Takes what comes before the first `separator`, or everything, and drops the separator. */
span span_cut(span *text, char separator);

/* Without the white space at either end, no-break spaces included. */
span span_trim(span text);

/* Ignores letter case. */
bool span_equals(span a, span b);

/* Whether the text is one of the comma-separated `words`, in any letter case. */
bool span_among(span text, span words);

/* Takes the leading decimal digits, of which there may be none. */
span span_take_digits(span *text);

/* `whole`.`fraction` times `unit`, rounded down; both are digits alone. False on overflow. */
bool span_scale(span whole, span fraction, uint64_t unit, uint64_t *result);

/* For messages: the start of the text, terminated, with '?' for each control character. */
typedef struct {
    char text[64];
} span_excerpt;

span_excerpt span_show(span text);

#endif
