/* Reads the environment against the table, then looks for values that contradict each other. */
#include <stdarg.h>
#include <stdio.h>

#include "report/settings/table.h"

typedef struct {
    settings *config;
    settings_complaint *complain;
    void *data;
    unsigned complaints;
    bool seen[SETTING_COUNT];
} parser;

__attribute__((format(printf, 2, 3))) static void complain_of(parser *p, const char *format, ...) {
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    p->complaints++;
    if (p->complain)
        p->complain(line, p->data);
}

static void use_default(settings *config, const setting *row) {
    setting_apply(config, row, span_of(row->default_text));
}

/* Container env-files keep the quotes that a shell would have removed. */
static span unquoted(span text) {
    if (text.length < 2 || text.start[0] != text.start[text.length - 1] ||
        (text.start[0] != '"' && text.start[0] != '\''))
        return text;
    return span_trim((span){text.start + 1, text.length - 2});
}

static void read_value(parser *p, const setting *row, span value) {
    bool *seen = &p->seen[row - setting_table];
    /* Of two entries with one name the first counts, as it does for getenv(). */
    const char *fault = *seen || !value.length ? NULL : setting_apply(p->config, row, value);
    *seen = true;
    if (fault)
        complain_of(p, SETTING_PREFIX "%s=\"%s\" %s; it accepts %s; using %s", row->name,
                    span_show(value).text, fault, row->type->accepts, row->default_text);
}

static void complain_of_name(parser *p, span name, const setting *meant) {
    if (meant)
        complain_of(p, "%s is not a setting; did you mean " SETTING_PREFIX "%s?",
                    span_show(name).text, meant->name);
    else
        complain_of(p, "%s is not a setting; `poolshim config` lists them", span_show(name).text);
}

static void read_entry(parser *p, span entry) {
    span prefix = span_of(SETTING_PREFIX);
    span name = span_cut(&entry, '=');
    if (name.length < prefix.length || !span_equals((span){name.start, prefix.length}, prefix))
        return;
    bool is_ours = !memcmp(name.start, prefix.start, prefix.length);
    span value = unquoted(span_trim(entry));
    span suffix = span_after(name, prefix.length);
    const setting *row = is_ours ? setting_named(suffix) : NULL;
    if (row) {
        read_value(p, row, value);
    } else if (value.length) {
        /* A script's own lower-case variable is none of our business, unless it spells a setting.
         */
        const setting *meant = setting_resembling(suffix);
        if (is_ours || (meant && span_equals(suffix, span_of(meant->name))))
            complain_of_name(p, name, meant);
    }
}

static const setting *row_of(const parser *p, const void *field) {
    const setting *row = setting_table;
    while (setting_field(p->config, row) != field)
        row++;
    return row;
}

static void overrule(parser *p, const void *field, const char *relation, const void *other) {
    const setting *row = row_of(p, field);
    complain_of(p, SETTING_PREFIX "%s %s " SETTING_PREFIX "%s; using %s for the former", row->name,
                relation, row_of(p, other)->name, row->default_text);
    use_default(p->config, row);
}

/* Bytes and a share cannot be compared until the card is known. */
static bool exceeds(amount a, amount b) {
    return a.form == b.form && a.value != SETTING_UNLIMITED && a.value > b.value;
}

static void check_cache(parser *p, const cache_settings *cache) {
    if (cache->min_size > cache->max_size)
        overrule(p, &cache->min_size, "is larger than", &cache->max_size);
    if (exceeds(cache->soft_limit, cache->hard_limit))
        overrule(p, &cache->soft_limit, "is larger than", &cache->hard_limit);
    if (exceeds(cache->initial_size, cache->hard_limit))
        overrule(p, &cache->initial_size, "is larger than", &cache->hard_limit);
}

static bool same_file(const char *a, const char *b) {
    return *a && !strcmp(a, b) && strcmp(a, "/dev/null") != 0;
}

static void check_files(parser *p, const settings *config) {
    static const char relation[] = "names the same file as";
    if (same_file(config->trace_path, config->json_path))
        overrule(p, config->trace_path, relation, config->json_path);
    if (same_file(config->report_path, config->json_path))
        overrule(p, &config->report, relation, config->json_path);
    if (same_file(config->report_path, config->trace_path))
        overrule(p, &config->report, relation, config->trace_path);
}

unsigned settings_parse(settings *config, char *const *environment, settings_complaint *complain,
                        void *data) {
    parser p = {.config = config, .complain = complain, .data = data};
    /* The paths are only terminated, not cleared: this runs in every preloaded process. */
    memset(config, 0, offsetof(settings, report_path));
    for (size_t i = 0; i < SETTING_COUNT; i++)
        use_default(config, &setting_table[i]);
    for (; environment && *environment; environment++)
        if (ascii_lower(**environment) == 'p')
            read_entry(&p, span_of(*environment));
    for (size_t kind = 0; kind < CACHED_KIND_COUNT; kind++)
        check_cache(&p, &config->cache[kind]);
    check_files(&p, config);
    return p.complaints;
}
