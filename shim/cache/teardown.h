/* The end of a context: the driver frees what came straight from it, but not pool memory. */
#ifndef POOLSHIM_TEARDOWN_H
#define POOLSHIM_TEARDOWN_H

#include "shim/intercept/driver.h"

/* Drops the records of earlier contexts with this handle, which ended unseen. */
void teardown_predecessors(CUcontext handle, unsigned long long id);

/* Makes a call that may end the device's primary context, with no other thread using that context.
 * `end` is NULL if the call has been made already. */
CUresult teardown_primary(CUresult (*end)(CUdevice), CUdevice device);

/* Under the state lock. Waits while a context on one of these devices is ending, and taking idle
 * memory with it that no flush can reach. The caller may hold pins. */
void teardown_await(uint64_t devices);

#endif
