/* How a hook is declared and entered.
 *
 *     HOOK(cuMemFree_v2, (CUdeviceptr address)) {
 *         ENTER(cuMemFree_v2, (address));
 *         ...
 *
 * ENTER returns the driver's answer when the shim is off or the thread is already inside it. */
#ifndef POOLSHIM_HOOK_H
#define POOLSHIM_HOOK_H

#include "shim/intercept/driver.h"
#include "shim/profile/trace_writer.h"
#include "shim/runtime.h"

#define EXPORTED __attribute__((visibility("default")))

/* Look-ups hand out the hidden name: the exported one may be interposed in its turn. */
#define HOOK_NAMED(symbol, hook, exported, parameters)                                            \
    EXPORTED CUresult exported parameters __asm__(symbol) __attribute__((alias("hook_" symbol))); \
    __attribute__((noinline)) CUresult hook parameters
#define HOOK(name, parameters) HOOK_NAMED(#name, hook_##name, export_##name, parameters)

#define ENTER(name, arguments)                                                              \
    if (__builtin_expect(this_thread.inside, 0))                                            \
        return driver_load(true) ? bare_driver.name arguments : CUDA_ERROR_NOT_INITIALIZED; \
    __attribute__((cleanup(hook_leave), unused)) bool is_active = hook_enter();             \
    if (__builtin_expect(!is_active, 0))                                                    \
    return driver_load(true) ? driver.name arguments : CUDA_ERROR_NOT_INITIALIZED

/* The hook's frame record: the caller's frame pointer, then the return address. */
#define CALLER ((const void *)__builtin_frame_address(0))

static inline bool hook_enter(void) {
    this_thread.inside = true;
    return runtime_is_active() || (driver_load(true) && runtime_start());
}

static inline void hook_leave(const bool *entered) {
    (void)entered;
    trace_write_if_due();
    this_thread.inside = false;
}

#endif
