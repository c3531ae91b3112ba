/* Calls that need device memory of their own, and so must be able to have the cache's. */
#include "shim/cache/flush.h"
#include "shim/intercept/hook.h"

/* Any call may pin a little host memory, but only one that is there to pin waits for some. */
static bool make_room(unsigned attempt, bool pins) {
    bool on_device = flush_for_retry(KIND_DEVICE, ALL_DEVICES, attempt);
    bool pinned = pins ? flush_for_retry(KIND_PINNED, ALL_DEVICES, attempt)
                       : attempt == 1 && flush_pinned_without_waiting();
    return on_device || pinned;
}

#define RETRY(name, arguments) \
    CUresult status;           \
    RETRY_WHILE(status, driver.name arguments, make_room(attempt, false))

#define RETRYING_HOOK(name, parameters, arguments) \
    HOOK(name, parameters) {                       \
        ENTER(name, arguments);                    \
        RETRY(name, arguments);                    \
        return status;                             \
    }

RETRIED_FUNCTIONS(RETRYING_HOOK)

HOOK(cuMemHostRegister_v2, (void *start, size_t size, unsigned flags)) {
    ENTER(cuMemHostRegister_v2, (start, size, flags));
    CUresult status;
    RETRY_WHILE(status, driver.cuMemHostRegister_v2(start, size, flags), make_room(attempt, true));
    return status;
}

/* A context that never allocates can still use pinned memory, so every one is recorded. */
#define CREATES_CONTEXT(name, parameters, arguments, role) \
    HOOK(name, parameters) {                               \
        ENTER(name, arguments);                            \
        RETRY(name, arguments);                            \
        if (status == CUDA_SUCCESS && created)             \
            context_register(*created, role);              \
        return status;                                     \
    }

CREATES_CONTEXT(cuCtxCreate_v2, (CUcontext * created, unsigned flags, CUdevice device),
                (created, flags, device), CONTEXT_CREATED)
CREATES_CONTEXT(cuCtxCreate_v3,
                (CUcontext * created, void *affinity, int count, unsigned flags, CUdevice device),
                (created, affinity, count, flags, device), CONTEXT_CREATED)
CREATES_CONTEXT(cuCtxCreate_v4,
                (CUcontext * created, void *options, unsigned flags, CUdevice device),
                (created, options, flags, device), CONTEXT_CREATED)
CREATES_CONTEXT(cuCtxFromGreenCtx, (CUcontext * created, void *green), (created, green),
                CONTEXT_GREEN)
