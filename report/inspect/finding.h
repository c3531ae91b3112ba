/* What config and doctor print with. */
#ifndef POOLSHIM_INSPECT_FINDING_H
#define POOLSHIM_INSPECT_FINDING_H

#include <stdbool.h>

typedef enum {
    VERDICT_OK,
    VERDICT_WARN, /* the shim works, less a feature or given some care */
    VERDICT_FAIL,
} verdict;

static inline verdict worse(verdict a, verdict b) {
    return a > b ? a : b;
}

/* Prints one line of doctor's, flushes it, and returns `result`. */
verdict finding(verdict result, const char *subject, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* To stdout, with control characters made visible. */
void print_as_text(const char *text);

bool is_help_option(const char *argument);

#endif
