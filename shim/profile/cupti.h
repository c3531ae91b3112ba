/* POOLSHIM_CUPTI=1: CUPTI's count of the driver's allocations is set against the shim's own.
 * Opt-in, because CUPTI admits one subscriber and a profiler needs it. */
#ifndef POOLSHIM_CUPTI_H
#define POOLSHIM_CUPTI_H

#include "report/snapshot.h"
#include "shim/intercept/driver.h"

enum { MOST_BYPASSES = 64 };

/* Subscribes, if the settings ask for it and it has not been tried. */
void cupti_start(void);

/* Wraps each allocating call that the shim passes to the driver, and returns its status. */
CUresult cupti_tally(CUresult status);

/* Under the state lock. */
snapshot_cross_check cupti_cross_check(snapshot_site copies[MOST_BYPASSES]);

#endif
