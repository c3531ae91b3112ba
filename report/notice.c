#include "report/notice.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "report/escape.h"
#include "report/output.h"

#define PREFIX "poolshim: "

enum { LINE_MAX_BYTES = 1024 };

static _Atomic log_level threshold = LOG_WARN;

void notice_set_level(log_level level) {
    atomic_store(&threshold, level);
}

void notice(log_level level, const char *format, ...) {
    if (level == LOG_OFF || level > atomic_load(&threshold))
        return;
    int saved_errno = errno;
    char message[LINE_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[LINE_MAX_BYTES + ESCAPED_CHARACTER_MAX] = PREFIX;
    size_t length = sizeof PREFIX - 1;
    for (const char *rest = message; *rest && length < LINE_MAX_BYTES;)
        length += escape_next(&rest, line + length);
    line[length++] = '\n';
    output_write(STDERR_FILENO, line, length);
    errno = saved_errno;
}
