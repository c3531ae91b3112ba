#include "report/settings/span.h"

span span_cut(span *text, char separator) {
    const char *found = memchr(text->start, separator, text->length);
    span piece = {text->start, found ? (size_t)(found - text->start) : text->length};
    *text = span_after(*text, piece.length + (found != NULL));
    return piece;
}

static bool is_space(const char *text, size_t length) {
    if (length == 1)
        return *text == ' ' || (*text >= '\t' && *text <= '\r');
    return !memcmp(text, length == 2 ? "\xC2\xA0" : "\xE2\x80\xAF", length);
}

/* The length of the space at one end of the text: no-break spaces take 2 and 3 bytes. */
static size_t space_length(span text, bool at_end) {
    for (size_t length = 1; length <= 3 && length <= text.length; length++)
        if (is_space(at_end ? text.start + text.length - length : text.start, length))
            return length;
    return 0;
}

span span_trim(span text) {
    for (size_t length; (length = space_length(text, false));)
        text = span_after(text, length);
    for (size_t length; (length = space_length(text, true));)
        text.length -= length;
    return text;
}

bool span_equals(span a, span b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (ascii_lower(a.start[i]) != ascii_lower(b.start[i]))
            return false;
    return true;
}

bool span_among(span text, span words) {
    while (words.length)
        if (span_equals(text, span_cut(&words, ',')))
            return true;
    return false;
}

span span_take_digits(span *text) {
    span digits = {text->start, 0};
    while (digits.length < text->length && ascii_is_digit(text->start[digits.length]))
        digits.length++;
    *text = span_after(*text, digits.length);
    return digits;
}

bool span_scale(span whole, span fraction, uint64_t unit, uint64_t *result) {
    uint64_t value = 0, part = 0;
    for (size_t i = 0; i < whole.length; i++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (uint64_t)(whole.start[i] - '0'), &value))
            return false;
    /* Working from the last digit is exact however many there are. */
    for (size_t i = fraction.length; i-- > 0;)
        part = (part + (uint64_t)(fraction.start[i] - '0') * unit) / 10;
    return !__builtin_mul_overflow(value, unit, &value) &&
           !__builtin_add_overflow(value, part, result);
}

span_excerpt span_show(span text) {
    span_excerpt shown = {{0}};
    size_t room = sizeof shown.text - sizeof "...";
    size_t length = text.length < room ? text.length : room;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text.start[i];
        bool is_c1 = c >= 0x80 && c < 0xA0 && i && text.start[i - 1] == '\xC2';
        shown.text[i] = (char)(c < ' ' || c == 0x7F || is_c1 ? '?' : c);
        if (is_c1)
            shown.text[i - 1] = '?';
    }
    if (length < text.length)
        memcpy(shown.text + length, "...", sizeof "...");
    return shown;
}
