#include "report/trace/cells.h"

#include "report/settings/table.h"

static const span no_digits = {"", 0};

static bool is_graphic(char c) {
    return c > ' ' && c < 0x7F;
}

static span trimmed(span cell) {
    bool is_tidy =
        cell.length && is_graphic(*cell.start) && is_graphic(cell.start[cell.length - 1]);
    return is_tidy ? cell : span_trim(cell);
}

/* `rest` follows the opening quote. A doubled quote stays doubled: no value of ours has one. */
static bool take_quoted(span *rest, span *cell) {
    size_t length = 0;
    for (; length < rest->length; length++) {
        if (rest->start[length] != '"')
            continue;
        if (length + 1 == rest->length || rest->start[length + 1] != '"')
            break;
        length++;
    }
    *cell = (span){rest->start, length};
    *rest = span_after(*rest, length);
    return span_skip(rest, '"');
}

static void skip_spaces(span *text) {
    while (span_skip(text, ' ')) {
    }
}

static span take_plain(span *rest, char separator) {
    span cell = {rest->start, 0};
    while (cell.length < rest->length && rest->start[cell.length] != separator)
        cell.length++;
    *rest = span_after(*rest, cell.length);
    return cell;
}

static bool take_cell(span *rest, char separator, span *cell) {
    skip_spaces(rest);
    if (span_skip(rest, '"'))
        return take_quoted(rest, cell) && !span_trim(take_plain(rest, separator)).length;
    *cell = take_plain(rest, separator);
    return true;
}

bool cells_split(cell_row *row, span line, char separator) {
    size_t count = 0, filled = 0;
    do {
        span cell;
        if (!take_cell(&line, separator, &cell))
            return false;
        cell = trimmed(cell);
        row->cells[count++] = cell;
        filled = cell.length ? count : filled;
    } while (count < CELLS_MAX && span_skip(&line, separator));
    row->count = count;
    row->filled = filled;
    return true;
}

/* The usual case, kept short: up to 19 digits, which cannot overflow. */
static bool plain_digits(span text, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!ascii_is_digit(text.start[i]))
            return false;
        sum = sum * 10 + (uint64_t)(text.start[i] - '0');
    }
    *value = sum;
    return text.length && (text.length < 20 || span_scale(text, no_digits, 1, value));
}

static bool is_zero_fraction(span text) {
    if (!span_skip(&text, '.') && !span_skip(&text, ','))
        return false;
    while (span_skip(&text, '0')) {
    }
    return !text.length;
}

/* The mark between groups of digits that starts the text; its length is 0 if there is none. */
static span group_mark(span text) {
    static const char *const marks[] = {
        ",", ".", " ", "'", "\xA0", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (text.length >= strlen(marks[i]) && !memcmp(text.start, marks[i], strlen(marks[i])))
            return (span){text.start, strlen(marks[i])};
    return no_digits;
}

static bool grouped_digits(span first, span rest, uint64_t *value) {
    span mark = group_mark(rest);
    if (!mark.length || first.length > 3 || *first.start == '0' || !plain_digits(first, value))
        return false;
    while (span_equals(group_mark(rest), mark)) {
        uint64_t group = 0;
        rest = span_after(rest, mark.length);
        span digits = span_take_digits(&rest);
        if (digits.length != 3 || !plain_digits(digits, &group) ||
            __builtin_mul_overflow(*value, 1000, value) ||
            __builtin_add_overflow(*value, group, value))
            return false;
    }
    return !rest.length || is_zero_fraction(rest);
}

bool cell_integer(span cell, number_style *style, uint64_t *value) {
    if (plain_digits(cell, value))
        return true;
    span first = span_take_digits(&cell);
    if (!first.length)
        return false;
    bool has_zero_fraction = is_zero_fraction(cell);
    if (!grouped_digits(first, cell, value))
        return has_zero_fraction && plain_digits(first, value);
    if (!has_zero_fraction && (*cell.start == ',' || *cell.start == '.'))
        style->group_mark = *cell.start;
    if (!has_zero_fraction || *cell.start == style->group_mark)
        return true;
    style->was_ambiguous = !style->group_mark;
    return !style->was_ambiguous && plain_digits(first, value);
}

bool cell_rounded_integer(span cell, number_style *style, uint64_t *value) {
    if (cell_integer(cell, style, value))
        return true;
    span whole = span_take_digits(&cell);
    (void)(span_skip(&cell, '.') || span_skip(&cell, ','));
    span fraction = span_take_digits(&cell);
    uint64_t exponent = 0, scale = 1;
    if (!whole.length || !(span_skip(&cell, 'E') || span_skip(&cell, 'e')))
        return false;
    span_skip(&cell, '+');
    if (!plain_digits(cell, &exponent) || exponent > 17)
        return false;
    while (exponent--)
        scale *= 10;
    return span_scale(whole, fraction, scale, value);
}

bool cell_address(span cell, number_style *style, uint64_t *value) {
    *value = 0;
    if (cell.length < 3 || cell.start[0] != '0' || ascii_lower(cell.start[1]) != 'x')
        return span_equals(cell, span_of("(nil)")) || cell_integer(cell, style, value);
    uint64_t sum = 0;
    for (size_t i = 2; i < cell.length; i++) {
        int c = ascii_lower(cell.start[i]);
        bool is_letter = c >= 'a' && c <= 'f';
        if (sum >> 60 || !(is_letter || ascii_is_digit((char)c)))
            return false;
        sum = sum << 4 | (uint64_t)(is_letter ? c - 'a' + 10 : c - '0');
    }
    *value = sum;
    return true;
}

static bool take_below(span *text, uint64_t limit, uint64_t *value) {
    return plain_digits(span_take_digits(text), value) && *value < limit;
}

static bool apply_half_day(span suffix, uint64_t *hours) {
    bool after_noon = span_equals(suffix, span_of("pm"));
    if (*hours > 12 || (!after_noon && !span_equals(suffix, span_of("am"))))
        return false;
    *hours = *hours % 12 + (after_noon ? 12 : 0);
    return true;
}

bool cell_time(span cell, clock_reading *reading) {
    enum { MOST_HOURS = 1000000 };
    uint64_t first = 0, second = 0, third = 0, fraction = 0;
    if (!take_below(&cell, MOST_HOURS, &first) || !span_skip(&cell, ':') ||
        !take_below(&cell, 60, &second))
        return false;
    bool has_hours = span_skip(&cell, ':');
    if (has_hours && !take_below(&cell, 61, &third))
        return false;
    /* Early versions of RMM put a colon before the microseconds. */
    bool has_fraction = span_skip(&cell, '.') || span_skip(&cell, ',') || span_skip(&cell, ':');
    span_scale(no_digits, span_take_digits(&cell), NS_PER_SECOND, &fraction);
    if (!has_hours && (!has_fraction || cell.length))
        return false;
    if (cell.length && !apply_half_day(span_trim(cell), &first))
        return false;
    uint64_t seconds = has_hours ? (first * 60 + second) * 60 + third : first * 60 + second;
    reading->ns = seconds * NS_PER_SECOND + fraction;
    reading->period_ns = (has_hours ? 86400 : 3600) * NS_PER_SECOND;
    return true;
}
