/* Pairs the rows of two runs, whose programs may have been edited and built in other folders.
 *
 * Rows of the same function, file name, library call, tag and kind pair up in the order of their
 * lines. Where one run has more of them, the unchanged rows pair if that accounts for all of the
 * other's; if not, those on the same line pair first. */
#ifndef POOLSHIM_PAIRING_H
#define POOLSHIM_PAIRING_H

#include "report/rows.h"

/* One side is NULL for a row that is new or gone. */
typedef struct {
    const report_row *before, *after;
} row_pair;

/* Reorders both lists. `pairs` has room for the rows of both. Returns how many it filled. */
size_t pair_rows(row_list *before, row_list *after, row_pair *pairs);

#endif
