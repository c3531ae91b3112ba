/* What the functions of poolshim.h share. */
#ifndef POOLSHIM_API_ENTRY_H
#define POOLSHIM_API_ENTRY_H

#define POOLSHIM_BUILDING_LIBRARY
#include "shim/poolshim.h"

#include "shim/intercept/hook.h"

/* A call from beneath a hook, as from a tool's callback, could meet the shim's own locks. */
#define ENTER_API                                   \
    if (this_thread.inside || !runtime_configure()) \
        return POOLSHIM_NOT_LOADED;                 \
    __attribute__((cleanup(hook_leave), unused)) bool entered = this_thread.inside = true

static inline bool is_valid(poolshim_memory memory) {
    return memory == POOLSHIM_DEVICE || memory == POOLSHIM_PINNED;
}

static inline memory_kind kind_for(poolshim_memory memory) {
    return memory == POOLSHIM_PINNED ? KIND_PINNED : KIND_DEVICE;
}

#endif
