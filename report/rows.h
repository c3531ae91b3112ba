/* A row gathers the sites whose stacks differ but whose blamed line, kind and tag are the same.
 *
 * Sites peak at different moments, so a row's peak is not known exactly. It is given as the sum of
 * their peaks, capped by the peak of all memory of that kind, and flagged where it may be less. */
#ifndef POOLSHIM_ROWS_H
#define POOLSHIM_ROWS_H

#include "report/profile.h"
#include "report/settings/settings.h"
#include "report/writer.h"

typedef struct {
    site_name name;
    snapshot_counters counters;
    uint64_t saved_ns;
    uint64_t stack_count;
    bool peak_is_bound;
    const profile_site *largest; /* by bytes */
    uint64_t highest_site_peak, sort_value;
} report_row;

typedef struct {
    dictionary index;
    report_row **items;
    size_t count;
    report_row total;
} row_list;

/* Equal for the names, within one profile, that share a row. */
typedef struct {
    uint64_t words[7];
} row_key;

row_key row_key_of(const site_name *name);

/* False if memory ran out; release the list either way. */
bool rows_gather(row_list *rows, const profile *run, site_list sites);

/* Largest first. */
void rows_sort(row_list *rows, sort_order order);

/* By the sort_value that the caller gave each row. */
void rows_sort_by_value(row_list *rows);

void rows_release(row_list *rows);

enum { METRIC_COUNT = SORT_TIME + 1, DEFAULT_TOP_SITES = 10 };

const char *metric_name(sort_order order);
uint64_t metric_value(const snapshot_counters *counters, sort_order order);

/* "function file:line", with the function cut to `most` characters. */
void put_place(writer *out, const site_name *name, size_t most);

/* The place, then the library call and the tag, in about `room` characters. */
void put_site_name(writer *out, const site_name *name, size_t room);

#endif
