#include "report/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "report/escape.h"
#include "report/output.h"

bool writer_finish(writer *out) {
    if (!out->error && !output_write(out->descriptor, out->buffer, out->length))
        out->error = errno;
    out->length = 0;
    if (out->error)
        errno = out->error;
    return !out->error;
}

void put_bytes(writer *out, const char *bytes, size_t size) {
    while (size > 0) {
        size_t room = sizeof out->buffer - out->length, part = size < room ? size : room;
        memcpy(out->buffer + out->length, bytes, part);
        out->length += part;
        bytes += part;
        size -= part;
        if (part == room)
            writer_finish(out);
    }
}

void put(writer *out, const char *text) {
    put_bytes(out, text, strlen(text));
}

void put_number(writer *out, uint64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    do
        digits[--start] = (char)('0' + number % 10);
    while (number /= 10);
    put_bytes(out, digits + start, sizeof digits - start);
}

void put_format(writer *out, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length > 0)
        put(out, text);
}

void put_clipped(writer *out, const char *text, size_t most) {
    char shown[ESCAPED_CHARACTER_MAX];
    for (size_t count = 0; *text; count++) {
        if (count + 3 >= most && strnlen(text, 4) > 3) {
            put(out, "...");
            return;
        }
        put_bytes(out, shown, escape_next(&text, shown));
    }
}

void put_escaped(writer *out, const char *text) {
    put_clipped(out, text, SIZE_MAX);
}

static bool is_plain_in_json(const writer *out, char byte) {
    bool is_markup = byte == '<' || byte == '>' || byte == '&';
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' &&
           !(is_markup && out->is_inside_html);
}

static size_t put_json_special(writer *out, const char *text) {
    character next = character_at(text);
    if (!next.is_valid)
        put_format(out, "\\\\x%02" PRIx32, next.code);
    else if (next.code == '"' || next.code == '\\')
        put_format(out, "\\%c", *text);
    else if (next.size == 1 || !character_is_printable(next))
        put_format(out, "\\u%04" PRIx32, next.code);
    else
        put_bytes(out, text, next.size);
    return next.size;
}

void put_json_string(writer *out, const char *text) {
    if (!text) {
        put(out, "null");
        return;
    }
    put(out, "\"");
    while (*text) {
        size_t plain = 0;
        while (is_plain_in_json(out, text[plain]))
            plain++;
        put_bytes(out, text, plain);
        text += plain ? plain : put_json_special(out, text);
    }
    put(out, "\"");
}

static figure in_tenths(double value, const char *unit) {
    figure shown;
    uint64_t tenths = (uint64_t)(value * 10 + 0.5);
    if (tenths < 1000)
        (void)snprintf(shown.text, sizeof shown.text, "%u.%u%s", (unsigned)tenths / 10,
                       (unsigned)tenths % 10, unit);
    else
        (void)snprintf(shown.text, sizeof shown.text, "%" PRIu64 "%s", (uint64_t)(value + 0.5),
                       unit);
    return shown;
}

static figure exactly(uint64_t value, const char *unit) {
    figure shown;
    (void)snprintf(shown.text, sizeof shown.text, "%" PRIu64 "%s", value, unit);
    return shown;
}

static figure scaled(uint64_t amount, double step, const char *const *units) {
    double value = (double)amount / step;
    for (; value >= step && units[1]; units++)
        value /= step;
    return in_tenths(value, *units);
}

figure figure_bytes(uint64_t bytes) {
    static const char *const units[] = {" KiB", " MiB", " GiB", " TiB", " PiB", " EiB", NULL};
    return bytes < 1024 ? exactly(bytes, " B") : scaled(bytes, 1024, units);
}

figure figure_duration(uint64_t ns) {
    static const char *const units[] = {" us", " ms", " s", NULL};
    double hours = (double)ns / 3.6e12;
    if (hours >= 2)
        return in_tenths(hours, " h");
    return ns < 1000 ? exactly(ns, " ns") : scaled(ns, 1000, units);
}

figure figure_count(uint64_t count) {
    static const char *const units[] = {"k", "M", "G", "T", "P", "E", NULL};
    return count < 100000000 ? exactly(count, "") : scaled(count, 1000, units);
}

figure figure_percent(uint64_t part, uint64_t whole) {
    if (!whole)
        return (figure){"-"};
    double permille = (double)part * 1000 / (double)whole;
    return in_tenths((double)(uint64_t)(permille < 1e15 ? permille : 1e15) / 10, "%");
}
