/* The program's frees. A block is claimed, then the device is waited for without the lock, and only
 * then is the block offered to other threads. */
#ifndef POOLSHIM_RELEASE_H
#define POOLSHIM_RELEASE_H

#include "pool/pool.h"
#include "report/kind.h"
#include "shim/intercept/driver.h"

/* cuMemFreeHost for KIND_PINNED, else cuMemFree. */
CUresult release(CUdeviceptr address, memory_kind freed_as);

/* cuMemFreeAsync. The block goes back to the driver: the stream may use it for a long time yet. */
CUresult release_in_stream_order(CUresult (*free_async)(CUdeviceptr, CUstream), CUdeviceptr address,
                                 CUstream stream);

/* Frees a block that the caller has claimed and waited for, with its context pinned. If `status`,
 * that of the wait, is a failure, the block stays the program's. */
CUresult release_claimed(pool_block *block, CUresult status);

#endif
