/* A device or pinned request that the cache cannot serve. */
#ifndef POOLSHIM_MISS_H
#define POOLSHIM_MISS_H

#include "shim/cache/request.h"

/* Takes an open request, and releases the state lock. */
CUresult miss(const memory_request *asked, CUdeviceptr *address);

/* For a request that could not be opened. */
CUresult miss_uncounted(const memory_request *asked, CUdeviceptr *address);

#endif
