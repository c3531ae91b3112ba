/* The reports that people read in a terminal, for the shim and the command alike. */
#ifndef POOLSHIM_TEXT_H
#define POOLSHIM_TEXT_H

#include "report/rows.h"

typedef struct {
    uint64_t top_sites;
    sort_order sort;
    bool with_details; /* every figure and the largest stack, under each row */
} text_options;

/* False if memory ran out, in which case the totals are still written. */
bool text_write(writer *out, const profile *run, const text_options *options);

/* `asker` may be NULL. */
void text_write_out_of_memory(writer *out, const profile *run, memory_kind kind, int device,
                              uint64_t request, const site_name *asker);

#endif
