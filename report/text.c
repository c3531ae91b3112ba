#include "report/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report/advice.h"

enum { SCREEN_WIDTH = 100, COMMAND_WIDTH = 32, SHORT_LIST = 3, HOLDERS_SHOWN = 5 };

/* Less the folders of each absolute path, which would fill the room. */
static void put_command(writer *out, const char *command) {
    char brief[8 * COMMAND_WIDTH];
    size_t length = 0;
    for (const char *word = command; *word && length < sizeof brief;) {
        const char *end = word + strcspn(word, " ");
        const char *slash = *word == '/' ? memrchr(word, '/', (size_t)(end - word)) : NULL;
        word = slash ? slash + 1 : word;
        end += *end == ' ';
        length += (size_t)snprintf(brief + length, sizeof brief - length, "%.*s", (int)(end - word),
                                   word);
        word = end;
    }
    put_clipped(out, length ? brief : "", COMMAND_WIDTH);
}

static void put_heading(writer *out, const profile *run) {
    put(out, "poolshim report: ");
    put_command(out, run->command);
    if (run->process_count > 1) {
        put_format(out, " (%" PRIu64 " processes, summed), ", run->process_count);
    } else {
        put(out, " (");
        if (run->rank >= 0) {
            put_format(out, "rank %" PRId64 " on ", run->rank);
            put_clipped(out, run->host, 24);
            put(out, ", ");
        }
        put_format(out, "pid %" PRId64 "), ", run->pid);
    }
    put_clipped(out, run->mode, 16);
    put_format(out, " mode, %s%s\n", figure_duration(run->elapsed_ns).text,
               run->is_final ? "" : " so far");
}

static figure hit_rate(memory_kind kind, uint64_t hits, uint64_t calls) {
    return figure_percent(hits, (int)kind < CACHED_KIND_COUNT ? calls : 0);
}

static void put_account(writer *out, const snapshot_account *account) {
    bool is_cached = (int)account->kind < CACHED_KIND_COUNT;
    char name[32];
    (void)snprintf(name, sizeof name, account->device < 0 ? "%s" : "%s %d",
                   kind_name(account->kind), account->device);
    put_format(out, "  %-10s %8s %8s %10s %10s %10s  ", name, figure_count(account->calls).text,
               hit_rate(account->kind, account->hits, account->calls).text,
               figure_bytes(account->bytes).text, figure_bytes(account->peak_live_bytes).text,
               is_cached ? figure_bytes(account->peak_held_bytes).text : "-");
    put_clipped(out, is_cached ? account->backing : "not cached", 16);
    if (is_cached && account->backing_reason) {
        put(out, " (");
        put_clipped(out, account->backing_reason, SCREEN_WIDTH);
        put(out, ")");
    }
    if (account->failures)
        put_format(out, ", %s failed", figure_count(account->failures).text);
    put(out, "\n");
}

static void put_accounts(writer *out, const profile *run) {
    if (!run->account_count) {
        put(out, "CUDA ran, but no allocation was intercepted. If the program does allocate,\n"
                 "POOLSHIM_CUPTI=1 names the calls that went around the shim.\n");
        return;
    }
    put_format(out, "  %-10s %8s %8s %10s %10s %10s  backing\n", "memory", "calls", "hit rate",
               "requested", "peak live", "peak held");
    for (size_t i = 0; i < run->account_count; i++)
        put_account(out, &run->accounts[i]);
}

static void put_time(writer *out, const profile *run, const report_row *total) {
    put_format(out, "Time: %s in the driver, %s waiting in free",
               figure_duration(total->counters.driver_ns).text,
               figure_duration(total->counters.wait_ns).text);
    if (total->saved_ns)
        put_format(out, "; caching %s about %s (estimate)",
                   profile_is_observed(run) ? "would save" : "saved",
                   figure_duration(total->saved_ns).text);
    put(out, "\n");
}

static void put_details(writer *out, const report_row *row) {
    const snapshot_counters *sum = &row->counters;
    put_format(out, "%12ssizes %s to %s; %s at the process's peak; %s never freed\n", "",
               figure_bytes(sum->min_size).text, figure_bytes(sum->max_size).text,
               figure_bytes(sum->bytes_at_peak).text, figure_bytes(sum->live_bytes).text);
    if (sum->frees)
        put_format(
            out,
            "%12slifetime %s on average, %s at most; %s waiting in free; %s saved (estimate)\n", "",
            figure_duration(sum->lifetime_ns / sum->frees).text,
            figure_duration(sum->max_lifetime_ns).text, figure_duration(sum->wait_ns).text,
            figure_duration(row->saved_ns).text);
    if (row->stack_count > 1)
        put_format(out, "%12sthe largest of %" PRIu64 " stacks:\n", "", row->stack_count);
    for (uint32_t i = 0; i < row->largest->depth; i++) {
        put_format(out, "%14s", i == row->largest->blamed ? "> " : "");
        put_escaped(out, row->largest->stack[i]);
        put(out, "\n");
    }
}

static void put_row(writer *out, const report_row *row) {
    const snapshot_counters *sum = &row->counters;
    char peak[sizeof(figure) + 2];
    (void)snprintf(peak, sizeof peak, "%s%s", row->peak_is_bound ? "<=" : "",
                   figure_bytes(sum->peak_live_bytes).text);
    put_format(out, "  %8s %8s %9s %10s %8s  %-7s ", figure_count(sum->calls).text,
               (int)row->name.kind < CACHED_KIND_COUNT ? figure_count(sum->hits).text : "-",
               figure_bytes(sum->bytes).text, peak, figure_duration(sum->driver_ns).text,
               kind_name(row->name.kind));
    put_site_name(out, &row->name, SCREEN_WIDTH - 59);
    put(out, "\n");
}

static size_t put_top_sites(writer *out, row_list *rows, const text_options *options) {
    size_t shown = rows->count < options->top_sites ? rows->count : (size_t)options->top_sites;
    if (!shown)
        return 0;
    rows_sort(rows, options->sort);
    put_format(out, "Top call sites by %s (%zu of %zu):\n", metric_name(options->sort), shown,
               rows->count);
    put_format(out, "  %8s %8s %9s %10s %8s  %-7s site\n", "calls", "hits", "bytes", "peak",
               "driver", "kind");
    for (size_t i = 0; i < shown; i++) {
        put_row(out, rows->items[i]);
        if (options->with_details)
            put_details(out, rows->items[i]);
    }
    return shown;
}

static void put_amount(writer *out, uint64_t bytes, uint64_t blocks, const site_name *name) {
    put_format(out, "  %9s in %6s block%-1s  %-7s ", figure_bytes(bytes).text,
               figure_count(blocks).text, plural(blocks), kind_name(name->kind));
    put_site_name(out, name, SCREEN_WIDTH - 38);
    put(out, "\n");
}

static bool holds_memory(const report_row *row) {
    return row->counters.live_bytes || row->counters.live_blocks;
}

static void put_never_freed(writer *out, const profile *run, row_list *rows, uint64_t most) {
    const snapshot_counters *total = &rows->total.counters;
    put(out, run->is_final ? "Never freed: " : "Not yet freed: ");
    if (!holds_memory(&rows->total)) {
        put(out, "nothing\n");
        return;
    }
    size_t holders = 0;
    for (size_t i = 0; i < rows->count; i++)
        holders += holds_memory(rows->items[i]);
    put_format(out, "%s in %s block%s from %zu site%s%s\n", figure_bytes(total->live_bytes).text,
               figure_count(total->live_blocks).text, plural(total->live_blocks), holders,
               plural(holders), most && holders > most ? "; the largest:" : "");
    rows_sort(rows, SORT_LIVE);
    for (size_t i = 0; i < holders && i < most; i++) {
        const report_row *row = rows->items[i];
        put_amount(out, row->counters.live_bytes, row->counters.live_blocks, &row->name);
    }
}

/* By default the two lists share one screen. */
static uint64_t never_freed_room(uint64_t top_sites, size_t shown) {
    uint64_t room = SHORT_LIST + top_sites - shown;
    return top_sites == DEFAULT_TOP_SITES && room < top_sites ? room : top_sites;
}

static bool put_cross_check(writer *out, const profile *run, uint64_t most) {
    row_list rows;
    bool gathered = rows_gather(&rows, run, run->bypasses);
    uint64_t around = rows.total.counters.calls;
    put_format(out,
               "CUPTI: the driver saw %" PRIu64 " allocation%s and the shim made %" PRIu64 "; ",
               run->driver_calls, plural(run->driver_calls), run->shim_calls);
    if (around)
        put_format(out, "%" PRIu64 " went around the shim:\n", around);
    else
        put(out, run->driver_calls == run->shim_calls ? "they agree\n" : "they DISAGREE\n");
    if (gathered)
        rows_sort(&rows, SORT_BYTES);
    for (size_t i = 0; i < rows.count && i < most; i++) {
        const report_row *row = rows.items[i];
        put_amount(out, row->counters.bytes, row->counters.calls, &row->name);
    }
    rows_release(&rows);
    return gathered;
}

bool text_write(writer *out, const profile *run, const text_options *options) {
    put_heading(out, run);
    put_accounts(out, run);
    row_list rows;
    bool complete = rows_gather(&rows, run, run->sites);
    if (rows.count) {
        put_time(out, run, &rows.total);
        size_t shown = put_top_sites(out, &rows, options);
        put_never_freed(out, run, &rows, never_freed_room(options->top_sites, shown));
    }
    if (run->is_cross_checked && !put_cross_check(out, run, options->top_sites))
        complete = false;
    advice_write(out, run, &rows);
    rows_release(&rows);
    return complete;
}

static bool competes(memory_kind holder, memory_kind request) {
    return (holder == KIND_PINNED) == (request == KIND_PINNED);
}

static void put_holders(writer *out, const profile *run, memory_kind kind) {
    row_list rows;
    if (rows_gather(&rows, run, run->sites)) {
        for (size_t i = 0; i < rows.count; i++) {
            snapshot_counters *sum = &rows.items[i]->counters;
            sum->live_bytes -= sum->reclaimed_bytes;
            sum->live_blocks -= sum->reclaimed_blocks;
        }
        rows_sort(&rows, SORT_LIVE);
    }
    for (size_t i = 0, shown = 0; i < rows.count && shown < HOLDERS_SHOWN; i++) {
        const report_row *row = rows.items[i];
        if (!holds_memory(row) || !competes(row->name.kind, kind))
            continue;
        put(out, shown++ ? "" : "Top holders:\n");
        put_amount(out, row->counters.live_bytes, row->counters.live_blocks, &row->name);
    }
    rows_release(&rows);
}

void text_write_out_of_memory(writer *out, const profile *run, memory_kind kind, int device,
                              uint64_t request, const site_name *asker) {
    put_format(out, "poolshim: out of memory: %s (%" PRIu64 " bytes) of %s memory",
               figure_bytes(request).text, request, kind_name(kind));
    if (device >= 0)
        put_format(out, " on device %d", device);
    if (asker) {
        put(out, ", requested by ");
        put_site_name(out, asker, SCREEN_WIDTH);
    }
    snapshot_account total = {0};
    for (size_t i = 0; i < run->account_count; i++) {
        const snapshot_account *account = &run->accounts[i];
        if (competes(account->kind, kind) && (device < 0 || account->device == device))
            fields_combine(account_fields, &total, account);
    }
    put_format(out, "\nProcess %" PRId64 " has %s live and %s idle", run->pid,
               figure_bytes(total.live_bytes).text, figure_bytes(total.idle_bytes).text);
    if (total.capacity)
        put_format(out, ", of %s", figure_bytes(total.capacity).text);
    put(out, ".\n");
    put_holders(out, run, kind);
}
