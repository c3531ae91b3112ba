#include "report/settings/show.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    const char *name;
    uint64_t scale;
} unit;

/* Largest first. The last of each list spells every value. */
static const unit size_units[] = {{"TiB", UINT64_C(1) << 40},
                                  {"GiB", UINT64_C(1) << 30},
                                  {"MiB", UINT64_C(1) << 20},
                                  {"KiB", UINT64_C(1) << 10},
                                  {"", 1}};
static const unit time_units[] = {{"s", NS_PER_SECOND}, {"ms", 1000000}, {"us", 1000}, {"ns", 1}};
static const unit no_units[] = {{"", 1}};

__attribute__((format(printf, 2, 3))) static void append(setting_text *out, const char *format,
                                                         ...) {
    size_t used = strlen(out->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(out->text + used, sizeof out->text - used, format, arguments);
    va_end(arguments);
}

static void append_decimal(setting_text *out, uint64_t value, unit in) {
    append(out, "%" PRIu64 "%s", value / in.scale, value % in.scale ? "." : "");
    for (uint64_t rest = value % in.scale; rest; rest = rest * 10 % in.scale)
        append(out, "%" PRIu64, rest * 10 / in.scale);
    append(out, "%s", in.name);
}

static bool suits(unit candidate, uint64_t value) {
    return value >= candidate.scale && value % candidate.scale * 100 % candidate.scale == 0;
}

static void append_quantity(setting_text *out, uint64_t value, const unit *units) {
    if (value == SETTING_UNLIMITED || !value) {
        append(out, value ? "unlimited" : "0");
        return;
    }
    while (!suits(*units, value))
        units++;
    append_decimal(out, value, *units);
}

static void append_amount(setting_text *out, amount value) {
    if (value.form == AMOUNT_AUTO)
        append(out, "auto");
    else if (value.form == AMOUNT_SHARE)
        append_decimal(out, value.value, (unit){"%", SHARE_PERCENT});
    else
        append_quantity(out, value.value, size_units);
}

static void append_choice(setting_text *out, const value_type *type, unsigned index) {
    span choices = span_of(type->choices);
    while (index--)
        span_cut(&choices, '|');
    span synonyms = span_cut(&choices, '|');
    append(out, "%s", span_show(span_cut(&synonyms, ',')).text);
}

/* The first device from `from` on whose bit is not `value`. */
static unsigned end_of_run(const uint64_t *bits, unsigned from, bool value) {
    while (from < SETTING_MAX_DEVICES && (bits[from / 64] >> from % 64 & 1) == value)
        from++;
    return from;
}

static void append_devices(setting_text *out, const uint64_t *bits) {
    unsigned first = end_of_run(bits, 0, false);
    if (first == SETTING_MAX_DEVICES || end_of_run(bits, 0, true) == SETTING_MAX_DEVICES) {
        append(out, first ? "none" : "all");
        return;
    }
    while (first < SETTING_MAX_DEVICES) {
        unsigned end = end_of_run(bits, first, true);
        append(out, "%s%u", *out->text ? "," : "", first);
        if (end > first + 1)
            append(out, "-%u", end - 1);
        first = end_of_run(bits, end, false);
    }
}

static void append_path(setting_text *out, const char *path) {
    append(out, "%s", *path ? path : "off");
}

setting_text setting_show(const settings *config, const setting *row) {
    setting_text out = {{0}};
    const void *field = setting_field(config, row);
    switch (row->type->form) {
    case VALUE_CHOICE:
        append_choice(&out, row->type, *(const unsigned *)field);
        break;
    case VALUE_SWITCH:
        append_choice(&out, row->type, *(const bool *)field);
        break;
    case VALUE_COUNT:
        append_quantity(&out, *(const uint64_t *)field, no_units);
        break;
    case VALUE_SIZE:
        append_quantity(&out, *(const uint64_t *)field, size_units);
        break;
    case VALUE_DURATION:
        if (row->type->allows_off && !*(const uint64_t *)field)
            append(&out, "off");
        else
            append_quantity(&out, *(const uint64_t *)field, time_units);
        break;
    case VALUE_AMOUNT:
    case VALUE_PERCENT:
        append_amount(&out, *(const amount *)field);
        break;
    case VALUE_DEVICES:
        append_devices(&out, field);
        break;
    case VALUE_PATH:
        append_path(&out, field);
        break;
    case VALUE_REPORT:
        append_path(&out, config->report == REPORT_STDERR ? "stderr" : config->report_path);
        break;
    }
    return out;
}

static void print_complaint(const char *line, void *data) {
    (void)data;
    notice(LOG_ERROR, "%s", line);
}

bool settings_from_environment(settings *config) {
    return !settings_parse(config, environ, print_complaint, NULL);
}
