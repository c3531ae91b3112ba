/* A simulated libcuda.so.1, and the controls that it gives a test.
 *
 * It is reached as the real driver is: by linking, by dlsym, or through either cuGetProcAddress.
 * Device memory is host memory that costs nothing until touched. Launches, copies and memsets stay
 * pending until something waits for them or queries them, so a block that is reused too early is
 * really overwritten, and work on memory that has gone faults the context. Its timings mean
 * nothing.
 *
 * The environment, read once by cuInit:
 *   SIM_DEVICES=N            1 by default, at most 8; with 0, cuInit finds no device
 *   SIM_MEMORY_MIB=N         of each device; 8192 by default
 *   SIM_PINNED_MIB=N         the most that can be pinned; 16384 by default
 *   SIM_POOLS=0              the devices have no memory pools
 *   SIM_FAIL=NAME:N:STATUS   sim_fail(NAME, N, STATUS); NAME may be *
 *   SIM_PROFILED=1           cuGetProcAddress gives the memory calls entry points other than the
 *                            exported ones, as under Nsight Compute (read at each look-up)
 *   SIM_COUNTERS=PATH        at exit, write one "name value" line per counter and function called
 *
 * The kernels are those of kernels.h, known by their entry names, plus any from sim_define_kernel.
 */
#ifndef POOLSHIM_SIM_H
#define POOLSHIM_SIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One of the counters below, or the calls so far of a function given by its exported name, such as
 * "cuMemAlloc_v2" (a _ptsz call counts as the plain one). Any other name aborts.
 *
 *   calls          of all functions
 *   device_bytes   taken from all the cards: blocks, pools' reserves, contexts, modules and arrays
 *   pinned_bytes
 *   device_blocks, pool_blocks, pinned_blocks, imported_blocks   allocated and not yet freed
 *   pools, streams, events                                       created and not yet destroyed
 *   pending        operations that have yet to run
 *   faults         operations that ran on memory that was not theirs to touch
 *   stale_handles  calls given a destroyed stream, event or pool: a crash on the real driver
 *   injected       failures injected so far
 */
uint64_t sim_counter(const char *name);

/* Makes the `nth` call from now (from 1) of `function`, or of any if it is "*", return `status`
 * and do nothing else. An `nth` of 0 fails every such call. NULL cancels. */
void sim_fail(const char *function, uint64_t nth, int status);

/* The function in which the last failure was injected, or "". */
const char *sim_failed_function(void);

/* Adds a kernel. `parameter_sizes` has a digit for each, as in "884", and the body receives them
 * zero-extended. Both strings must outlive the driver. */
typedef void sim_kernel_body(const uint64_t *arguments);
void sim_define_kernel(const char *name, const char *parameter_sizes, sim_kernel_body *body);

/* For kernel bodies: the memory at `address`, or NULL after faulting the context. */
void *sim_touch(uint64_t address, size_t size);

#ifdef __cplusplus
}
#endif

#endif
