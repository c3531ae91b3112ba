/* The cells of one row, as the shim and RMM write them or as a spreadsheet saves them again.
 * No cell of a trace holds a line end, so rows are split after lines, in place. */
#ifndef POOLSHIM_TRACE_CELLS_H
#define POOLSHIM_TRACE_CELLS_H

#include "report/settings/span.h"

enum { CELLS_MAX = 64 };

typedef struct {
    span cells[CELLS_MAX]; /* without quotes or surrounding spaces */
    size_t count;          /* any past CELLS_MAX are dropped */
    size_t filled;         /* up to the last that is not empty */
} cell_row;

/* False if a quote is left open, or is followed by more than a separator. */
bool cells_split(cell_row *row, span line, char separator);

/* What a file has shown of its way with numbers: "512.000" alone could be read in two ways. */
typedef struct {
    char group_mark;    /* ',' or '.'; 0 until known */
    bool was_ambiguous; /* why a number was refused */
} number_style;

/* Digits, perhaps in groups of three or with a fraction of zeros. */
bool cell_integer(span cell, number_style *style, uint64_t *value);

/* Also takes a number that a spreadsheet has rounded, such as 1.50110E+11. */
bool cell_rounded_integer(span cell, number_style *style, uint64_t *value);

/* Hexadecimal after 0x, decimal, or (nil). */
bool cell_address(span cell, number_style *style, uint64_t *value);

typedef struct {
    uint64_t ns;
    uint64_t period_ns; /* after which a clock of this form starts again */
} clock_reading;

/* H:MM:SS with any fraction and AM or PM, or MM:SS.F, to which spreadsheets shorten it. */
bool cell_time(span cell, clock_reading *reading);

#endif
