/* The calls by which a program opens its device memory to another process or device. */
#include <fcntl.h>
#include <string.h>

#include "shim/cache/block.h"
#include "shim/cache/evict.h"
#include "shim/cache/flush.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/pointer.h"

#include "shim/intercept/hook.h"
#include "shim/lock.h"
#include "shim/sharing/bridge.h"
#include "shim/sharing/signs.h"

static const char SHARED_BY_IPC[] = "the program shared memory by IPC";

static CUresult export_pool(context *visited) {
    if (visited->pool_is_exported)
        return CUDA_SUCCESS;
    int descriptor = -1;
    CUresult status = driver.cuMemPoolExportToShareableHandle(
        &descriptor, visited->pool, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    if (status != CUDA_SUCCESS)
        return status;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    visited->pool_descriptor = descriptor;
    visited->pool_is_exported = true;
    return CUDA_SUCCESS;
}

/* The pool will never shrink again, so it first gives back all that it can. */
static void retire_pool(context *pinned) {
    {
        VISIT(visit, pinned);
        mempool_retire(pinned, SHARED_BY_IPC);
    }
    evict_release(NULL);
    VISIT(visit, pinned);
    if (visit.status == CUDA_SUCCESS)
        mempool_trim(pinned, TRIM_ALL);
}

static CUresult offer_block(context *pinned, CUdeviceptr base, CUipcMemHandle *handle) {
    retire_pool(pinned);
    VISIT(visit, pinned);
    bridge_grant grant = {.pool = pinned->id};
    bridge_ticket ticket;
    CUresult status = visit.status == CUDA_SUCCESS ? export_pool(pinned) : visit.status;
    if (status == CUDA_SUCCESS)
        status = driver.cuMemPoolExportPointer(&grant.place, base);
    if (status != CUDA_SUCCESS)
        return status;
    if (!bridge_offer(base, pinned->pool_descriptor, &grant, &ticket)) {
        notice(LOG_ERROR, "cannot start the IPC bridge; set POOLSHIM_BACKING=native");
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

HOOK(cuIpcGetMemHandle, (CUipcMemHandle * handle, CUdeviceptr address)) {
    ENTER(cuIpcGetMemHandle, (handle, address));
    pointer_view view = pointer_look_up(address);
    context *owner = handle && view.state == POINTER_LIVE ? context_pin(view.context_id) : NULL;
    if (!owner)
        return driver.cuIpcGetMemHandle(handle, view.for_driver);
    ordered_settle();
    CUresult status = view.is_pooled ? offer_block(owner, view.base, handle)
                                     : driver.cuIpcGetMemHandle(handle, address);
    context_unpin(owner);
    if (status == CUDA_SUCCESS) {
        pointer_forbid_reuse(&view, view.is_pooled ? MARK_BRIDGED : 0);
        signs_report(SHARED_BY_IPC);
    }
    return status;
}

/* The pool's access is by device, so it stays while another context there might rely on it. */
static bool shares_device(const context *accessor) {
    const context *other = contexts;
    while (other && (other->id == accessor->id || other->device != accessor->device))
        other = other->next;
    return other;
}

static void mirror(context *owner, const context *accessor, bool enabled) {
    uint64_t bit = device_bit(accessor->device);
    lock_state();
    bool changes = enabled || !shares_device(accessor);
    if (changes)
        owner->peer_devices = enabled ? owner->peer_devices | bit : owner->peer_devices & ~bit;
    unlock_state();
    VISIT(visit, owner);
    if (changes && visit.status == CUDA_SUCCESS && owner->device != accessor->device)
        mempool_set_peer(owner, accessor->device, enabled);
}

static CUresult mirror_peer_access(CUresult status, CUcontext peer, bool enabled) {
    unsigned long long id;
    bool holds = status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    if (!holds || !context_register(peer, CONTEXT_MAYBE_PRIMARY) ||
        driver.cuCtxGetId(peer, &id) != CUDA_SUCCESS)
        return status;
    context *current = context_pin_current();
    if (!current)
        return status;
    const context accessor = {.id = current->id, .device = current->device};
    context_unpin(current);
    context *owner = context_pin(id);
    if (owner) {
        mirror(owner, &accessor, enabled);
        context_unpin(owner);
    }
    return status;
}

HOOK(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags)) {
    ENTER(cuCtxEnablePeerAccess, (peer, flags));
    CUresult status;
    RETRY_WHEN_FULL(status, KIND_DEVICE, ALL_DEVICES, driver.cuCtxEnablePeerAccess(peer, flags));
    return mirror_peer_access(status, peer, true);
}

HOOK(cuCtxDisablePeerAccess, (CUcontext peer)) {
    ENTER(cuCtxDisablePeerAccess, (peer));
    return mirror_peer_access(driver.cuCtxDisablePeerAccess(peer), peer, false);
}
