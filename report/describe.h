/* Turns this process's snapshot into a profile. */
#ifndef POOLSHIM_DESCRIBE_H
#define POOLSHIM_DESCRIBE_H

#include "report/profile.h"
#include "report/symbols/symbols.h"

/* The profile borrows from `taken` and `names`. Whole stacks are named only `with_stacks`.
 * False if memory ran out: the profile then has its totals, and no sites. */
bool describe_snapshot(profile *run, const snapshot *taken, symbolizer *names, bool with_stacks);

#endif
