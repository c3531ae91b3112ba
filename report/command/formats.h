/* What `poolshim report` can write, beyond the shim's own text and JSON. */
#ifndef POOLSHIM_FORMATS_H
#define POOLSHIM_FORMATS_H

#include "report/command/job.h"

/* The figures and the rows that differ most between the processes. */
void imbalance_write(writer *out, const job *merged, row_list *rows, uint64_t most,
                     sort_order order);

void csv_write(writer *out, const job *merged, const row_list *rows, uint64_t most);

/* One line for each stack, outermost frame first, as flamegraph.pl and speedscope read them. */
void folded_write(writer *out, const profile *run, sort_order weight);

/* One page that needs no other file and no network. */
void html_write(writer *out, const job *merged, const row_list *rows);

#endif
