/* NVTX push and pop ranges become tags. The shim is NVTX's injection library itself, so a range
 * pushed before CUDA starts is seen, and tags work even where CUPTI is taken. */
#ifndef POOLSHIM_NVTX_H
#define POOLSHIM_NVTX_H

/* From the constructor. Leaves NVTX to a tool that has already claimed it. */
void nvtx_attract(void);

#endif
