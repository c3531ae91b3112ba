/* The last lines of a report: at most three things to change, each drawn from its figures. */
#ifndef POOLSHIM_ADVICE_H
#define POOLSHIM_ADVICE_H

#include "report/rows.h"

void advice_write(writer *out, const profile *run, const row_list *rows);

#endif
