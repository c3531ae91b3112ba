#include "report/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SHORTEST_FUNCTION = 32, LONGEST_DETAIL = 60 };

row_key row_key_of(const site_name *name) {
    return (row_key){{(uintptr_t)name->function, (uintptr_t)name->file, (uintptr_t)name->via,
                      (uintptr_t)name->tag, name->line, name->offset, name->kind}};
}

static void add_site(report_row *row, const profile_site *site) {
    if (!row->largest || site->counters.bytes > row->largest->counters.bytes)
        row->largest = site;
    if (site->counters.peak_live_bytes > row->highest_site_peak)
        row->highest_site_peak = site->counters.peak_live_bytes;
    row->name = row->largest->name;
    row->stack_count++;
    row->saved_ns = saturating_sum(row->saved_ns, site->saved_ns);
    fields_combine(counter_fields, &row->counters, &site->counters);
}

static void bound_peak(report_row *row, uint64_t peak_of_kind) {
    uint64_t *peak = &row->counters.peak_live_bytes;
    if (*peak > peak_of_kind && peak_of_kind >= row->highest_site_peak)
        *peak = peak_of_kind;
    row->peak_is_bound = *peak > row->highest_site_peak && *peak > row->counters.bytes_at_peak &&
                         *peak > row->counters.live_bytes;
}

bool rows_gather(row_list *rows, const profile *run, site_list sites) {
    *rows = (row_list){0};
    for (size_t i = 0; i < sites.count; i++) {
        row_key key = row_key_of(&sites.items[i].name);
        report_row *row = dictionary_get(&rows->index, &key, sizeof key, sizeof *row);
        if (!row)
            return false;
        add_site(row, &sites.items[i]);
        add_site(&rows->total, &sites.items[i]);
    }
    rows->items = arena_take(&rows->index.memory, rows->index.count, sizeof *rows->items);
    if (!rows->items)
        return false;
    uint64_t peaks[KIND_COUNT];
    for (memory_kind kind = 0; kind < (memory_kind)KIND_COUNT; kind++)
        peaks[kind] = profile_total(run, kind, offsetof(snapshot_account, peak_live_bytes));
    for (report_row *row = dictionary_first(&rows->index); row; row = dictionary_next(row)) {
        bound_peak(row, peaks[row->name.kind]);
        rows->items[rows->count++] = row;
    }
    return true;
}

uint64_t metric_value(const snapshot_counters *counters, sort_order order) {
    const uint64_t values[] = {
        [SORT_BYTES] = counters->bytes,
        [SORT_CALLS] = counters->calls,
        [SORT_PEAK] = counters->peak_live_bytes,
        [SORT_LIVE] = counters->live_bytes,
        [SORT_TIME] = saturating_sum(counters->driver_ns, counters->wait_ns),
    };
    return values[order];
}

static int descending(uint64_t a, uint64_t b) {
    return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right) {
    const report_row *a = *(report_row *const *)left, *b = *(report_row *const *)right;
    int order = descending(a->sort_value, b->sort_value);
    order = order ? order : descending(a->counters.bytes, b->counters.bytes);
    order = order ? order : strcmp(a->name.function, b->name.function);
    order = order ? order : descending(b->name.line, a->name.line);
    return order ? order : strcmp(a->name.tag, b->name.tag);
}

void rows_sort_by_value(row_list *rows) {
    qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

void rows_sort(row_list *rows, sort_order order) {
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i]->sort_value = metric_value(&rows->items[i]->counters, order);
    rows_sort_by_value(rows);
}

void rows_release(row_list *rows) {
    dictionary_release(&rows->index);
}

const char *metric_name(sort_order order) {
    static const char *const names[] = {"bytes", "calls", "peak", "live", "time"};
    return names[order];
}

/* The outer scopes say least, so they go first. A lambda keeps the function that it is in. */
static void put_function(writer *out, const char *function, size_t most) {
    const char *rest = function;
    while (strlen(rest) + (rest == function ? 0 : 3) > most) {
        const char *scope = strstr(rest, "::"), *module = strchr(rest, '.');
        bool is_python = !scope && module && !strpbrk(rest, "<+");
        const char *next = scope ? scope + 2 : is_python ? module + 1 : NULL;
        if (!next || *next == '{')
            break;
        rest = next;
    }
    put(out, rest == function ? "" : "...");
    put_clipped(out, rest, rest == function ? most : most - 3);
}

void put_place(writer *out, const site_name *name, size_t most) {
    put_function(out, name->function, most);
    if (*name->file) {
        put(out, " ");
        put_clipped(out, basename(name->file), LONGEST_DETAIL);
        put_format(out, ":%" PRIu64, name->line);
    } else if (name->offset) {
        put_format(out, "+0x%" PRIx64, name->offset);
    }
}

static void put_detail(writer *out, const char *before, const char *text, const char *after) {
    if (!*text)
        return;
    put(out, before);
    put_clipped(out, text, LONGEST_DETAIL);
    put(out, after);
}

void put_site_name(writer *out, const site_name *name, size_t room) {
    size_t rest =
        strlen(basename(name->file)) + sizeof " :1234" + strlen(name->via) + strlen(name->tag);
    put_place(out, name, room > rest + SHORTEST_FUNCTION ? room - rest : SHORTEST_FUNCTION);
    put_detail(out, " via ", name->via, "");
    put_detail(out, " [", name->tag, "]");
}
