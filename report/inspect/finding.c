#include "report/inspect/finding.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "report/escape.h"

void print_as_text(const char *text) {
    char escaped[ESCAPED_CHARACTER_MAX];
    while (*text)
        (void)fwrite(escaped, 1, escape_next(&text, escaped), stdout);
}

verdict finding(verdict result, const char *subject, const char *format, ...) {
    static const char *const words[] = {"ok", "warn", "FAIL"};
    char text[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%-4s  %-9s  ", words[result], subject);
    print_as_text(text);
    putchar('\n');
    (void)fflush(stdout);
    return result;
}

bool is_help_option(const char *argument) {
    return !strcmp(argument, "--help") || !strcmp(argument, "-h");
}
