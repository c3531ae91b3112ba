/* The real driver, and the test of whether an address is one of its hooked functions.
 *
 * `driver` is what the shim calls: the next preloaded interposer where there is one, so that it
 * sees every real call. `bare_driver` is libcuda itself, for calls that come back into a hook from
 * beneath it. Once driver_load() has succeeded no entry is NULL; one that this driver lacks
 * returns CUDA_ERROR_NOT_SUPPORTED. */
#ifndef POOLSHIM_DRIVER_H
#define POOLSHIM_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

#include "shim/intercept/functions.h"

#define DRIVER_FIELD(name, parameters) CUresult(*name) parameters;
#define RETRIED_FIELD(name, parameters, arguments) CUresult(*name) parameters;
typedef struct {
    HOOKED_FUNCTIONS(DRIVER_FIELD)
    RETRIED_FUNCTIONS(RETRIED_FIELD)
    CALLED_FUNCTIONS(DRIVER_FIELD)
} driver_table;

#define HOOK_PROTOTYPE(name, parameters) CUresult hook_##name parameters;
#define RETRIED_PROTOTYPE(name, parameters, arguments) CUresult hook_##name parameters;
HOOKED_FUNCTIONS(HOOK_PROTOTYPE)
RETRIED_FUNCTIONS(RETRIED_PROTOTYPE)

extern driver_table driver, bare_driver;

/* Blocks of every kind are known by one type of address. */
static inline void *host_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* Fills the tables from a driver that is already in the process, or else, if `may_open`, opens it.
 */
bool driver_load(bool may_open);

bool driver_is_in_process(void);

bool driver_provides(const void *function);

bool driver_name_is_hooked(const char *name);

/* The hook for a function of the driver or of the interposer beneath, else NULL. */
void *driver_hook_for(const void *function);

/* The same for an answer of cuGetProcAddress, which is not always the exported function: under
 * Nsight Compute it is another entry point of the driver. */
void *driver_hook_for_entry_point(const char *name, const void *function);

/* Whether the function is libcuda's own. */
bool driver_owns(const void *function);

bool driver_is_interposer_code(const void *address);

#endif
