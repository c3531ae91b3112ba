#include "shim/cache/wait.h"

#include "shim/cache/capture.h"
#include "shim/intercept/hook.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"

CUresult wait_for_context(const context *pinned) {
    if (driver_provides((void *)driver.cuCtxSynchronize_v2))
        return driver.cuCtxSynchronize_v2(pinned->handle);
    bool pushed;
    CUresult status = context_make_current(pinned, &pushed);
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxSynchronize();
    context_restore(pushed);
    return status;
}

/* Only the driver's own free can wait for a context without invalidating a capture. */
static CUresult free_some_scratch(void) {
    CUdeviceptr on_device;
    void *on_host;
    CUresult status = cupti_tally(driver.cuMemAlloc_v2(&on_device, 1));
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        return status == CUDA_SUCCESS ? driver.cuMemFree_v2(on_device) : status;
    status = cupti_tally(driver.cuMemHostAlloc(&on_host, 1, 0));
    return status == CUDA_SUCCESS ? driver.cuMemFreeHost(on_host) : status;
}

CUresult wait_during_capture(const context *pinned) {
    bool pushed;
    CUresult status = context_make_current(pinned, &pushed);
    if (status == CUDA_SUCCESS)
        status = free_some_scratch();
    context_restore(pushed);
    return status;
}

CUresult wait_unseen_by_captures(const context *pinned) {
    UNSEEN_BY_CAPTURES;
    if (!capture_exclude())
        return wait_during_capture(pinned);
    CUresult status = wait_for_context(pinned);
    capture_readmit();
    return status;
}

static bool probe_shows_quiet(context *visited) {
    if (!visited->probe)
        visited->probe = context_new_event();
    if (!visited->probe || !capture_exclude())
        return false;
    CUresult status = driver.cuCtxRecordEvent(visited->handle, visited->probe);
    capture_readmit();
    return status == CUDA_SUCCESS && driver.cuEventQuery(visited->probe) == CUDA_SUCCESS;
}

bool context_is_quiet(context *pinned) {
    VISIT(visit, pinned);
    return visit.status == CUDA_SUCCESS && probe_shows_quiet(pinned);
}

static atomic_bool program_fences_contexts;

/* The mutex keeps the fence from landing between a look at the shim's stream and a wait for it. */
HOOK(cuCtxWaitEvent, (CUcontext waiting, CUevent event)) {
    ENTER(cuCtxWaitEvent, (waiting, event));
    unsigned long long id;
    atomic_store(&program_fences_contexts, true);
    context *pinned = driver.cuCtxGetId(waiting, &id) == CUDA_SUCCESS ? context_pin(id) : NULL;
    if (!pinned)
        return driver.cuCtxWaitEvent(waiting, event);
    pthread_mutex_lock(&pinned->backing_mutex);
    CUresult status = driver.cuCtxWaitEvent(waiting, event);
    pthread_mutex_unlock(&pinned->backing_mutex);
    context_unpin(pinned);
    return status;
}

bool context_may_be_fenced(const context *visited) {
    return atomic_load(&program_fences_contexts) || atomic_load(&visited->fence);
}

bool context_stream_is_behind(context *visited) {
    return context_may_be_fenced(visited) && !probe_shows_quiet(visited);
}

typedef struct {
    const context *owner;
    uint64_t devices;
    bool *found_busy;
    CUresult status;
} survey;

static void wait_for_other(context *other, void *data) {
    survey *others = data;
    if (other == others->owner || !(others->devices & device_bit(other->device)))
        return;
    if (others->found_busy)
        *others->found_busy = *others->found_busy || !context_is_quiet(other);
    else if (others->status == CUDA_SUCCESS)
        others->status = wait_unseen_by_captures(other);
}

CUresult wait_for_others(const context *owner, memory_kind kind, bool *found_busy) {
    lock_state();
    survey others = {owner, kind == KIND_PINNED ? UINT64_MAX : owner->peer_devices, found_busy,
                     CUDA_SUCCESS};
    unlock_state();
    context_each(wait_for_other, &others);
    return others.status;
}
