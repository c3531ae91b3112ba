#include "report/trace/lines.h"

static bool starts_with(span text, const char *mark) {
    return text.length >= strlen(mark) && !memcmp(text.start, mark, strlen(mark));
}

/* UTF-16 without a mark shows by its zero bytes, since a trace begins in ASCII. */
static void detect_encoding(line_reader *lines, span text) {
    bool little = starts_with(text, "\xFF\xFE"), big = starts_with(text, "\xFE\xFF");
    lines->start = little || big ? 1 : starts_with(text, "\xEF\xBB\xBF") ? 3 : 0;
    if (!lines->start && text.length >= 2) {
        little = text.start[0] && !text.start[1];
        big = !text.start[0] && text.start[1];
    }
    lines->encoding = little ? TEXT_UTF16_LE : big ? TEXT_UTF16_BE : TEXT_NARROW;
}

/* Beyond ASCII, only no-break spaces and the minus sign mean anything in a trace. */
static char stand_in(unsigned code) {
    if (code == 0x2212)
        return '-';
    return code == 0xA0 || code == 0x202F ? ' ' : '?';
}

static size_t narrow(char *text, size_t length, bool big_endian) {
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t i = 0; i < length / 2; i++) {
        unsigned code = bytes[2 * i + big_endian] | (unsigned)bytes[2 * i + !big_endian] << 8;
        text[i] = (char)(code < 0x80 ? code : (unsigned)stand_in(code));
    }
    return length / 2;
}

/* Moves the unread text to the front and adds to it. False if there is no more. */
static bool refill(line_reader *lines) {
    lines->end -= lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, lines->end);
    lines->start = 0;
    char *fresh = lines->buffer + lines->end;
    size_t count = fread(fresh, 1, sizeof lines->buffer - LINE_LIMIT, lines->file);
    lines->bytes_read += count;
    if (lines->encoding == TEXT_UNKNOWN)
        detect_encoding(lines, (span){fresh, count});
    if (lines->encoding != TEXT_NARROW)
        count = narrow(fresh, count, lines->encoding == TEXT_UTF16_BE);
    lines->end += count;
    return count > 0;
}

/* Searches a little at a time, so that a file with only one kind of line end stays linear. */
static const char *find_line_end(span text) {
    while (text.length) {
        size_t step = text.length < 256 ? text.length : 256;
        const char *feed = memchr(text.start, '\n', step);
        const char *carriage = memchr(text.start, '\r', feed ? (size_t)(feed - text.start) : step);
        if (carriage || feed)
            return carriage ? carriage : feed;
        text = span_after(text, step);
    }
    return NULL;
}

static span unread(line_reader *lines) {
    if (lines->after_carriage_return && lines->start < lines->end) {
        lines->start += lines->buffer[lines->start] == '\n';
        lines->after_carriage_return = false;
    }
    return (span){lines->buffer + lines->start, lines->end - lines->start};
}

static line_status last_line(line_reader *lines, span *line) {
    *line = unread(lines);
    lines->start = lines->end;
    return ferror(lines->file) ? LINE_UNREADABLE : line->length ? LINE_UNFINISHED : LINE_NONE;
}

line_status lines_next(line_reader *lines, span *line) {
    lines->number++;
    do {
        *line = unread(lines);
        const char *end = find_line_end(*line);
        if (end)
            line->length = (size_t)(end - line->start);
        if (line->length > LINE_LIMIT)
            return LINE_TOO_LONG;
        if (end) {
            lines->start += line->length + 1;
            lines->after_carriage_return = *end == '\r';
            return LINE_WHOLE;
        }
    } while (refill(lines));
    return last_line(lines, line);
}
