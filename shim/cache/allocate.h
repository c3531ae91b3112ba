/* Device and pinned allocation: a hit if there is one, else a miss. */
#ifndef POOLSHIM_ALLOCATE_H
#define POOLSHIM_ALLOCATE_H

#include "shim/cache/request.h"

/* The size is not 0, and the flags are among the first PINNED_FLAG_SETS combinations. */
CUresult allocate(memory_request *asked, CUdeviceptr *address);

/* Sets the bytes and waits for that alone. Device memory belongs to the current context. */
CUresult allocate_fill(memory_kind kind, CUdeviceptr address, uint64_t size, unsigned char value);

#endif
