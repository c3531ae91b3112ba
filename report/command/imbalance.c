#include <string.h>

#include "report/command/formats.h"

enum { ROWS_SHOWN = 5, NAME_ROOM = 48 };

static void put_spread(writer *out, const job *merged, const spread *over,
                       figure (*show)(uint64_t)) {
    double mean = (double)over->sum / (double)merged->file_count;
    put_format(out, "  %9s %9s %9s %7.2fx  ", show(spread_least(merged, over)).text,
               show(over->sum / merged->file_count).text, show(over->most).text,
               (double)over->most / mean);
    put_clipped(out, over->most_at, 24);
    size_t length = strlen(over->most_at);
    put_format(out, "%*s", length < 9 ? 10 - (int)length : 1, "");
}

static void put_totals(writer *out, const job *merged) {
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (!merged->peaks[kind].sum)
            continue;
        put_spread(out, merged, &merged->peaks[kind], figure_bytes);
        put_format(out, "peak live %s memory\n", kind_name((memory_kind)kind));
    }
    const spread *times[] = {&merged->driver_ns, &merged->wait_ns};
    const char *const names[] = {"time in the driver\n", "time waiting in free\n"};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (!times[i]->sum)
            continue;
        put_spread(out, merged, times[i], figure_duration);
        put(out, names[i]);
    }
}

static spread spread_of(const job *merged, const report_row *row, sort_order metric) {
    row_spread over = job_row_spread(merged, &row->name);
    return metric == SORT_PEAK ? over.peak : over.bytes;
}

void imbalance_write(writer *out, const job *merged, row_list *rows, uint64_t most,
                     sort_order order) {
    sort_order metric = order == SORT_PEAK ? SORT_PEAK : SORT_BYTES;
    put_format(out, "Imbalance over %zu processes:\n  %9s %9s %9s %8s  most at\n",
               merged->file_count, "least", "mean", "most", "max/mean");
    put_totals(out, merged);
    for (size_t i = 0; i < rows->count; i++) {
        spread over = spread_of(merged, rows->items[i], metric);
        uint64_t mean = over.sum / merged->file_count;
        rows->items[i]->sort_value = over.most > mean ? over.most - mean : 0;
    }
    rows_sort_by_value(rows);
    most = most <= DEFAULT_TOP_SITES && most > ROWS_SHOWN ? ROWS_SHOWN : most;
    for (size_t i = 0; i < rows->count && i < most && rows->items[i]->sort_value; i++) {
        spread over = spread_of(merged, rows->items[i], metric);
        put_spread(out, merged, &over, figure_bytes);
        put_format(out, "%s of ", metric_name(metric));
        put_site_name(out, &rows->items[i]->name, NAME_ROOM);
        put(out, "\n");
    }
}
