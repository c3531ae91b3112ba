/* The shim's life in a process: dormant until CUDA or the API is first used, then active, and off
 * for good by request or in a child forked after that. */
#ifndef POOLSHIM_RUNTIME_H
#define POOLSHIM_RUNTIME_H

#include <stdatomic.h>

#include "report/settings/settings.h"

typedef struct {
    bool inside; /* calls that reach a hook now go straight to the driver */
    const struct tag *tag;
    unsigned unrecorded_tags; /* pushed beyond the limits, so that pops still match */
    uint64_t releases_seen;   /* by its last flush */
} thread_state;

extern _Thread_local thread_state this_thread __attribute__((tls_model("initial-exec")));

typedef enum { RUNTIME_DORMANT, RUNTIME_ACTIVE, RUNTIME_OFF } runtime_phase;

extern _Atomic runtime_phase runtime_current_phase;

/* Constant once runtime_configure() has returned. */
extern settings config;
extern uint64_t runtime_start_time;

static inline bool runtime_is_active(void) {
    return atomic_load_explicit(&runtime_current_phase, memory_order_acquire) == RUNTIME_ACTIVE;
}

/* Reads the settings, once. False if the shim is off. Needs no driver. */
bool runtime_configure(void);

/* The same, and activates the hooks. The driver must be loaded. */
bool runtime_start(void);

/* Starts a detached thread that takes no signals and counts as inside the shim. */
bool runtime_spawn(const char *name, void (*body)(void));

#endif
