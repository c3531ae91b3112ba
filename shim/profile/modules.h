/* Which object an address is in, recorded while it is still loaded. Lock-free. */
#ifndef POOLSHIM_MODULES_H
#define POOLSHIM_MODULES_H

#include "report/snapshot.h"

/* The addresses are from the calling thread's own stack, so their objects cannot be unloaded.
 * Call it without the state lock. */
void modules_locate(const uintptr_t *addresses, size_t count, snapshot_frame *frames);

#endif
