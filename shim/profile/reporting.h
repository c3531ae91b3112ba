/* When reports are written, and the snapshots behind them. Call these without the state lock. */
#ifndef POOLSHIM_REPORTING_H
#define POOLSHIM_REPORTING_H

#include "report/publish.h"

void reporting_write(publish_occasion occasion);

/* At most one every ten seconds at first, and ever more rarely. */
void reporting_out_of_memory(memory_kind kind, int device, uint64_t request, uint32_t site_id);

/* The two halves of the exit report. */
void reporting_prepare(void);
void reporting_finish(void);

#endif
