/* The end of a context: the driver frees what came straight from it, but not pool memory. */
#ifndef POOLSHIM_TEARDOWN_H
#define POOLSHIM_TEARDOWN_H

#include "shim/intercept/driver.h"

/* Drops the records of earlier contexts with this handle, which ended unseen. */
void teardown_predecessors(CUcontext handle, unsigned long long id);

/* Counts a reference to a device's primary context. If it was active, somebody held one before. */
void teardown_note_retain(CUdevice device, bool was_active);

#endif
