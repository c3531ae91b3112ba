/* Reads one value as people type it. Each reader returns NULL, or the fault and stores nothing. */
#include "report/settings/table.h"

static const char not_understood[] = "is not understood";
static const char too_large[] = "is too large";

typedef struct {
    const char *names; /* NULL ends a list */
    uint64_t scale;
} unit;

/* The first unit of each list is that of a bare number. */
static const unit no_units[] = {{"", 1}, {0}};
static const unit size_units[] = {
    {"b,byte,bytes", 1},
    {"k,kb,ki,kib", UINT64_C(1) << 10},
    {"m,mb,mi,mib", UINT64_C(1) << 20},
    {"g,gb,gi,gib", UINT64_C(1) << 30},
    {"t,tb,ti,tib", UINT64_C(1) << 40},
    {"p,pb,pi,pib", UINT64_C(1) << 50},
    {0},
};
static const unit time_units[] = {
    {"s,sec,secs,second,seconds", NS_PER_SECOND},
    {"ns", 1},
    {"us,\xC2\xB5s,\xCE\xBCs", 1000},
    {"ms,msec", 1000000},
    {"m,min,mins,minute,minutes", 60 * NS_PER_SECOND},
    {"h,hr,hour,hours", 3600 * NS_PER_SECOND},
    {"d,day,days", 86400 * NS_PER_SECOND},
    {0},
};
static const unit share_units[] = {{"%", SHARE_PERCENT}, {0}};

static bool is_one_of(span text, const char *words) {
    return span_among(text, span_of(words));
}

static const unit *find_unit(const unit *units, span name) {
    while (name.length && units->names && !is_one_of(name, units->names))
        units++;
    return units->names ? units : NULL;
}

static const char *read_number(span text, const unit *units, uint64_t *value) {
    bool negative = span_skip(&text, '-');
    if (!negative)
        span_skip(&text, '+');
    span whole = span_take_digits(&text);
    bool has_point = span_skip(&text, '.');
    span fraction = span_take_digits(&text);
    if (!whole.length && !fraction.length)
        return not_understood;
    if (negative)
        return "is negative";
    if (span_skip(&text, ',') && span_take_digits(&text).length)
        return "is ambiguous, as a comma may mark thousands or decimals";
    const unit *found = text.start[-1] == ',' ? NULL : find_unit(units, span_trim(text));
    if (!found)
        return not_understood;
    if (has_point && found->scale == 1)
        return units == size_units ? "is ambiguous, as it has a point and no unit to divide"
                                   : "is not a whole number";
    return span_scale(whole, fraction, found->scale, value) ? NULL : too_large;
}

static const char *read_quantity(const value_type *type, span text, const unit *units,
                                 uint64_t *value) {
    uint64_t read = 0;
    const char *fault = NULL;
    if (type->allows_unlimited && is_one_of(text, "unlimited,inf,infinite,infinity,max,all"))
        read = SETTING_UNLIMITED;
    else if (!type->allows_off || !is_one_of(text, SETTING_OFF_WORDS))
        fault = read_number(text, units, &read);
    if (!fault && type->most && read > type->most)
        fault = too_large;
    if (!fault)
        *value = read;
    return fault;
}

static const char *read_duration(const value_type *type, span text, uint64_t *value) {
    if (!is_one_of(text, "never"))
        return read_quantity(type, text, time_units, value);
    *value = type->allows_off ? 0 : SETTING_UNLIMITED;
    return NULL;
}

static const char *read_amount(const value_type *type, span text, amount *value) {
    bool has_sign = text.length && text.start[text.length - 1] == '%';
    bool is_share = has_sign || type->form == VALUE_PERCENT;
    amount read = {is_share ? AMOUNT_SHARE : AMOUNT_BYTES, 0};
    const char *fault = NULL;
    if (type->allows_auto && is_one_of(text, "auto"))
        read.form = AMOUNT_AUTO;
    else
        fault = read_quantity(type, text, is_share ? share_units : size_units, &read.value);
    if (fault)
        return fault;
    if (is_share && !has_sign && read.value)
        return "is ambiguous without a % sign";
    if (type->form == VALUE_PERCENT)
        read.value -= read.value % SHARE_PERCENT;
    else if (is_share && read.value > SHARE_WHOLE)
        return "is more than 100%";
    *value = read;
    return NULL;
}

static const char *read_choice(const value_type *type, span text, void *field) {
    span choices = span_of(type->choices);
    for (unsigned index = 0; choices.length; index++) {
        if (!span_among(text, span_cut(&choices, '|')))
            continue;
        if (type->form == VALUE_SWITCH)
            *(bool *)field = index;
        else
            memcpy(field, &index, sizeof index);
        return NULL;
    }
    return not_understood;
}

static const char *read_device_range(span text, uint64_t *bits) {
    uint64_t first = 0, last = 0;
    bool is_range = text.length && memchr(text.start + 1, '-', text.length - 1);
    span from = is_range ? span_cut(&text, '-') : text;
    const char *fault = read_number(span_trim(from), no_units, &first);
    if (fault || (fault = read_number(span_trim(text), no_units, &last)))
        return fault;
    if (first > last)
        return "has a range that runs backwards";
    if (last >= SETTING_MAX_DEVICES)
        return too_large;
    for (uint64_t device = first; device <= last; device++)
        bits[device / 64] |= UINT64_C(1) << device % 64;
    return NULL;
}

static const char *read_devices(span text, void *field) {
    uint64_t bits[SETTING_MAX_DEVICES / 64];
    memset(bits, is_one_of(text, "all") ? 0xFF : 0, sizeof bits);
    for (span rest = is_one_of(text, "all,none") ? span_of("") : text; rest.length;) {
        const char *fault = read_device_range(span_trim(span_cut(&rest, ',')), bits);
        if (fault)
            return fault;
    }
    memcpy(field, bits, sizeof bits);
    return NULL;
}

static const char *read_path(span text, char *path) {
    if (is_one_of(text, SETTING_ON_WORDS ",stderr,stdout,-"))
        return "is not a file name (put ./ before it if it is meant as one)";
    if (text.length >= SETTING_PATH_MAX)
        return "is too long";
    size_t length = is_one_of(text, SETTING_OFF_WORDS) ? 0 : text.length;
    memcpy(path, text.start, length);
    path[length] = '\0';
    return NULL;
}

static const char *read_report(span text, settings *config) {
    bool to_stderr = is_one_of(text, "stderr," SETTING_ON_WORDS);
    const char *fault = read_path(to_stderr ? span_of("off") : text, config->report_path);
    if (!fault)
        config->report = to_stderr              ? REPORT_STDERR
                         : *config->report_path ? REPORT_FILE
                                                : REPORT_OFF;
    return fault;
}

const char *setting_apply(settings *config, const setting *row, span text) {
    void *field = (char *)config + row->offset;
    switch (row->type->form) {
    case VALUE_CHOICE:
    case VALUE_SWITCH:
        return read_choice(row->type, text, field);
    case VALUE_COUNT:
        return read_quantity(row->type, text, no_units, field);
    case VALUE_SIZE:
        return read_quantity(row->type, text, size_units, field);
    case VALUE_DURATION:
        return read_duration(row->type, text, field);
    case VALUE_AMOUNT:
    case VALUE_PERCENT:
        return read_amount(row->type, text, field);
    case VALUE_DEVICES:
        return read_devices(text, field);
    case VALUE_PATH:
        return read_path(text, field);
    case VALUE_REPORT:
        return read_report(text, config);
    }
    return not_understood;
}
