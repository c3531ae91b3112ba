#include "report/command/formats.h"
#include "report/escape.h"

static void put_frame(writer *out, const char *before, const char *text) {
    char shown[ESCAPED_CHARACTER_MAX];
    put(out, before);
    while (*text) {
        bool is_separator = *text == ';';
        size_t length = escape_next(&text, shown);
        put_bytes(out, is_separator ? "\\x3b" : shown, is_separator ? 4 : length);
    }
}

static void put_stack(writer *out, const profile_site *site, uint64_t weight) {
    put(out, kind_name(site->name.kind));
    if (*site->name.tag) {
        put_frame(out, ";[", site->name.tag);
        put(out, "]");
    }
    for (uint32_t i = site->depth; i-- > 0;)
        put_frame(out, ";", site->stack[i]);
    if (!site->depth)
        put_frame(out, ";", site->name.function);
    put(out, " ");
    put_number(out, weight);
    put(out, "\n");
}

void folded_write(writer *out, const profile *run, sort_order weight) {
    for (size_t i = 0; i < run->sites.count; i++) {
        const snapshot_counters *counters = &run->sites.items[i].counters;
        /* A flame graph adds its stacks up, which their separate peaks do not allow. */
        uint64_t value =
            weight == SORT_PEAK ? counters->bytes_at_peak : metric_value(counters, weight);
        if (value)
            put_stack(out, &run->sites.items[i], value);
    }
}
