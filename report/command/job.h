/* Any number of reports merged into one profile, with how each figure is spread over them.
 *
 * Sites merge by their names, so load addresses do not matter. Files are parsed on a few threads
 * and added in the order given, then dropped: memory follows the distinct sites, not the files. */
#ifndef POOLSHIM_JOB_H
#define POOLSHIM_JOB_H

#include "report/command/timeline.h"
#include "report/rows.h"

enum { JOB_SITES_MAX = 100000 };

typedef struct {
    uint64_t count, least, most, sum;
    const char *most_at; /* such as "rank 3" */
} spread;

typedef struct {
    spread bytes, peak;
} row_spread;

typedef struct {
    profile run;
    size_t file_count;
    spread peaks[KIND_COUNT], driver_ns, wait_ns;
    dictionary accounts, sites, bypasses, spreads;
    timeline_sum timeline;
} job;

/* Gives up, naming the file and the cause, if one cannot be read. */
job *job_read(char *const *paths, size_t count);

row_spread job_row_spread(const job *merged, const site_name *name);

/* A file without the figure counts as zero. */
static inline uint64_t spread_least(const job *merged, const spread *over) {
    return over->count < merged->file_count ? 0 : over->least;
}

void job_release(job *merged);

#endif
