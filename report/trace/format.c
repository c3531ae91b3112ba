/* Writes one row of a trace. Each writer appends a field and its separator, and returns the end. */
#include "report/trace/words.h"

static inline char *put_digits(char *out, uint64_t value, unsigned base, unsigned least_digits,
                               char separator) {
    char digits[20];
    unsigned count = 0;
    for (; value || count < least_digits; value /= base)
        digits[count++] = "0123456789abcdef"[value % base];
    while (count)
        *out++ = digits[--count];
    *out++ = separator;
    return out;
}

static char *put_decimal(char *out, uint64_t value) {
    return put_digits(out, value, 10, 1, ',');
}

static char *put_address(char *out, uint64_t value) {
    *out++ = '0';
    *out++ = 'x';
    return put_digits(out, value, 16, 1, ',');
}

static char *put_word(char *out, const char *word) {
    while (*word)
        *out++ = *word++;
    *out++ = ',';
    return out;
}

/* RMM's HH:MM:SS.microseconds, but the hours run on past 23. */
static char *put_time(char *out, uint64_t ns) {
    uint64_t seconds = ns / 1000000000;
    out = put_digits(out, seconds / 3600, 10, 2, ':');
    out = put_digits(out, seconds / 60 % 60, 10, 2, ':');
    out = put_digits(out, seconds % 60, 10, 2, '.');
    return put_digits(out, ns / 1000 % 1000000, 10, 6, ',');
}

size_t trace_format(char row[TRACE_ROW_MAX], const trace_event *event) {
    char *out = put_decimal(row, event->thread);
    out = put_time(out, event->time_ns);
    out = put_word(out, trace_action_word(event->action));
    out = put_address(out, event->pointer);
    out = put_decimal(out, event->size);
    out = put_address(out, event->stream);
    out = put_word(out, kind_name(event->kind));
    out = put_word(out, trace_outcome_word(event->outcome));
    out = event->device < 0 ? put_word(out, "-1") : put_decimal(out, (uint64_t)event->device);
    out = put_decimal(out, event->context);
    out = put_decimal(out, event->flags);
    out = put_decimal(out, event->capacity);
    out = put_decimal(out, event->site);
    return (size_t)(put_digits(out, TRACE_VERSION, 10, 1, '\n') - row);
}
