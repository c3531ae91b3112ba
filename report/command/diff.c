#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/command/command.h"
#include "report/command/job.h"
#include "report/command/pairing.h"
#include "report/settings/span.h"

static const char usage[] =
    "usage: poolshim diff [options] BEFORE AFTER\n"
    "Shows what changed between two JSON reports, by call site.\n\n"
    "  -t, --threshold PERCENT  exit with 1 if a figure grew by more than this, at any site or in\n"
    "                           total; a new site has grown by more than any percentage\n"
    "  -m, --metric METRIC      compare only this: bytes, calls, peak, live or time; may be\n"
    "                           repeated; by default all but time, which varies from run to run\n"
    "  -i, --ignore-below SIZE  let sites pass that request less than this in all\n"
    "  -n, --top COUNT          changed sites to show (20); those that fail are always shown\n";

enum { DEFAULT_SHOWN = 20, NAME_ROOM = 90, MILLIONTHS_PER_PERCENT = 10000 };

typedef struct {
    bool metrics[METRIC_COUNT], has_threshold, wants_help;
    uint64_t threshold; /* in millionths */
    uint64_t ignore_below, top;
} comparison;

static uint64_t parse_threshold(const char *value) {
    span rest = span_trim(span_of(value)), whole = span_take_digits(&rest), fraction = {"", 0};
    if (span_skip(&rest, '.'))
        fraction = span_take_digits(&rest);
    rest = span_trim(rest);
    span_skip(&rest, '%');
    uint64_t millionths = 0;
    if (rest.length || !(whole.length + fraction.length) ||
        !span_scale(whole, fraction, MILLIONTHS_PER_PERCENT, &millionths))
        give_up("--threshold: '%.80s' is not a percentage such as 10%% or 2.5", value);
    return millionths;
}

static comparison parse_options(int argc, char **argv) {
    static const struct option options[] = {{"threshold", required_argument, NULL, 't'},
                                            {"metric", required_argument, NULL, 'm'},
                                            {"ignore-below", required_argument, NULL, 'i'},
                                            {"top", required_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static settings config = {.top_sites = DEFAULT_SHOWN};
    comparison asked = {0};
    bool has_metric = false;
    for (int option; (option = getopt_long(argc, argv, ":t:m:i:n:h", options, NULL)) != -1;) {
        switch (option) {
        case 't':
            asked.threshold = parse_threshold(optarg);
            asked.has_threshold = true;
            break;
        case 'm':
            has_metric = asked.metrics[parse_metric("--metric", optarg)] = true;
            break;
        case 'i':
            parse_as_setting(&config, "MIN_SIZE", "--ignore-below", optarg);
            break;
        case 'n':
            parse_as_setting(&config, "TOP_SITES", "--top", optarg);
            break;
        case 'h':
            asked.wants_help = true;
            break;
        default:
            reject_option(option, argv);
        }
    }
    for (int metric = 0; !has_metric && metric < METRIC_COUNT; metric++)
        asked.metrics[metric] = metric != SORT_TIME;
    asked.ignore_below = config.cache[KIND_DEVICE].min_size;
    asked.top = config.top_sites;
    return asked;
}

static uint64_t value_of(const report_row *row, int metric) {
    return row ? metric_value(&row->counters, (sort_order)metric) : 0;
}

static bool is_over(const comparison *asked, row_pair pair, int metric) {
    uint64_t before = value_of(pair.before, metric), after = value_of(pair.after, metric);
    return asked->has_threshold && after > before &&
           value_of(pair.after, SORT_BYTES) >= asked->ignore_below &&
           (unsigned __int128)(after - before) * 1000000 >
               (unsigned __int128)before * asked->threshold;
}

static bool differs(const comparison *asked, row_pair pair, int metric) {
    return asked->metrics[metric] && value_of(pair.before, metric) != value_of(pair.after, metric);
}

static figure show(int metric, uint64_t value) {
    return (metric == SORT_CALLS  ? figure_count
            : metric == SORT_TIME ? figure_duration
                                  : figure_bytes)(value);
}

static uint64_t distance(row_pair pair, int metric) {
    uint64_t before = value_of(pair.before, metric), after = value_of(pair.after, metric);
    return after > before ? after - before : before - after;
}

static void put_change(writer *out, const comparison *asked, row_pair pair, int metric) {
    uint64_t before = value_of(pair.before, metric), after = value_of(pair.after, metric);
    const char *sign = after > before ? "+" : "-";
    put_format(out, "    %-6s %10s -> %-10s  %s%s", metric_name((sort_order)metric),
               show(metric, before).text, show(metric, after).text, sign,
               show(metric, distance(pair, metric)).text);
    if (before)
        put_format(out, " (%s%s)", sign, figure_percent(distance(pair, metric), before).text);
    put(out, is_over(asked, pair, metric) ? "  OVER THE THRESHOLD\n" : "\n");
}

typedef struct {
    size_t changed, failed, shown;
} tally;

/* Totals have no function's name, and are always shown. */
static void put_pair(writer *out, const comparison *asked, row_pair pair, tally *count) {
    bool changed = false, failed = false;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        changed |= differs(asked, pair, metric);
        failed |= differs(asked, pair, metric) && is_over(asked, pair, metric);
    }
    const site_name *name = &(pair.after ? pair.after : pair.before)->name;
    count->changed += changed;
    count->failed += failed;
    if (!changed || (name->function && !failed && count->shown >= asked->top))
        return;
    count->shown++;
    put_format(out, "%s: %s ",
               !name->function ? "total"
               : !pair.before  ? "new"
               : !pair.after   ? "gone"
                               : "changed",
               kind_name(name->kind));
    if (name->function)
        put_site_name(out, name, NAME_ROOM);
    put(out, name->function ? "\n" : "memory\n");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (differs(asked, pair, metric))
            put_change(out, asked, pair, metric);
}

static report_row total_of(const profile *run, memory_kind kind) {
    report_row total = {.name.kind = kind};
    for (size_t i = 0; i < run->sites.count; i++)
        if (run->sites.items[i].name.kind == kind)
            fields_combine(counter_fields, &total.counters, &run->sites.items[i].counters);
    total.counters.peak_live_bytes =
        profile_total(run, kind, offsetof(snapshot_account, peak_live_bytes));
    return total;
}

static tally put_totals(writer *out, const comparison *asked, const profile *before,
                        const profile *after) {
    tally count = {0};
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        report_row old = total_of(before, (memory_kind)kind),
                   new = total_of(after, (memory_kind)kind);
        put_pair(out, asked, (row_pair){&old, &new}, &count);
    }
    return count;
}

static int compare_changes(const void *left, const void *right, void *data) {
    const comparison *asked = data;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        uint64_t a = distance(*(const row_pair *)left, metric),
                 b = distance(*(const row_pair *)right, metric);
        if (asked->metrics[metric] && a != b)
            return a < b ? 1 : -1;
    }
    return 0;
}

static tally put_sites(writer *out, comparison *asked, const profile *before,
                       const profile *after) {
    row_list old, new;
    must_succeed(rows_gather(&old, before, before->sites));
    must_succeed(rows_gather(&new, after, after->sites));
    row_pair *pairs = must(calloc(old.count + new.count + 1, sizeof *pairs));
    size_t pair_count = pair_rows(&old, &new, pairs);
    qsort_r(pairs, pair_count, sizeof *pairs, compare_changes, asked);
    tally count = {0};
    for (size_t i = 0; i < pair_count; i++)
        put_pair(out, asked, pairs[i], &count);
    put_format(out, "%zu of %zu site%s changed", count.changed, pair_count, plural(pair_count));
    put_format(out, count.shown < count.changed ? " (%zu shown)\n" : "\n", count.shown);
    free(pairs);
    rows_release(&old);
    rows_release(&new);
    return count;
}

int command_diff(int argc, char **argv) {
    comparison asked = parse_options(argc, argv);
    if (asked.wants_help)
        return fputs(usage, stdout) < 0;
    if (argc - optind != 2)
        give_up("diff needs two files; see poolshim diff --help");
    job *before = job_read(argv + optind, 1), *after = job_read(argv + optind + 1, 1);
    writer out = {.descriptor = STDOUT_FILENO};
    tally totals = put_totals(&out, &asked, &before->run, &after->run);
    tally sites = put_sites(&out, &asked, &before->run, &after->run);
    bool failed = totals.failed || sites.failed;
    if (failed)
        put_format(&out, "FAIL: %zu site%s and %zu total%s grew past the threshold\n", sites.failed,
                   plural(sites.failed), totals.failed, plural(totals.failed));
    else if (asked.has_threshold)
        put(&out, "OK: nothing grew past the threshold\n");
    job_release(before);
    job_release(after);
    finish_output(&out, "the standard output");
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
