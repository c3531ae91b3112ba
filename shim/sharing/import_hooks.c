/* Opening a handle that came through the bridge. Any other handle is the driver's. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/cache/capture.h"
#include "shim/cache/wait.h"
#include "shim/intercept/hook.h"
#include "shim/sharing/bridge.h"
#include "shim/sharing/imports.h"

typedef struct import {
    bridge_ticket ticket;
    uint64_t exporters_pool;
    CUmemoryPool pool; /* shared by the imports from one pool */
    CUdeviceptr address;
    unsigned long long context_id;
    unsigned opens;
    struct import *next;
} import;

static pthread_mutex_t import_mutex = PTHREAD_MUTEX_INITIALIZER;
static import *imports;

static import *with_ticket(const bridge_ticket *ticket) {
    import *found = imports;
    while (found && memcmp(&found->ticket, ticket, sizeof *ticket) != 0)
        found = found->next;
    return found;
}

static CUmemoryPool pool_shared_with(const import *wanted) {
    for (const import *each = imports; each; each = each->next)
        if (each->ticket.server == wanted->ticket.server &&
            each->exporters_pool == wanted->exporters_pool)
            return each->pool;
    return NULL;
}

static CUresult open_to_current_device(CUmemoryPool pool) {
    CUmemAccessDesc access = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUresult status = driver.cuCtxGetDevice(&access.location.id);
    return status == CUDA_SUCCESS ? driver.cuMemPoolSetAccess(pool, &access, 1) : status;
}

/* The import is not in the list. */
static void discard(import *unlisted) {
    if (unlisted->address)
        driver.cuMemFree_v2(unlisted->address);
    if (unlisted->pool && !pool_shared_with(unlisted))
        driver.cuMemPoolDestroy(unlisted->pool);
    free(unlisted);
}

static CUresult map_block(import *fresh) {
    bridge_grant grant;
    int descriptor = bridge_redeem(&fresh->ticket, &grant);
    if (descriptor < 0)
        return CUDA_ERROR_INVALID_VALUE;
    fresh->exporters_pool = grant.pool;
    fresh->pool = pool_shared_with(fresh);
    CUresult status = CUDA_SUCCESS;
    if (!fresh->pool)
        status = driver.cuMemPoolImportFromShareableHandle(
            &fresh->pool, host_pointer((uint64_t)descriptor),
            CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    close(descriptor);
    if (status == CUDA_SUCCESS)
        status = open_to_current_device(fresh->pool);
    return status == CUDA_SUCCESS
               ? driver.cuMemPoolImportPointer(&fresh->address, fresh->pool, &grant.place)
               : status;
}

static CUresult add_import(const bridge_ticket *ticket, unsigned long long context_id) {
    import *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *fresh = (import){.ticket = *ticket, .context_id = context_id, .next = imports};
    CUresult status = map_block(fresh);
    if (status == CUDA_SUCCESS)
        imports = fresh;
    else
        discard(fresh);
    return status;
}

static CUresult open_ticket(CUdeviceptr *address, const bridge_ticket *ticket) {
    unsigned long long context_id;
    CUresult status = driver.cuCtxGetId(NULL, &context_id);
    if (status != CUDA_SUCCESS)
        return status;
    if (bridge_is_own(ticket))
        return CUDA_ERROR_INVALID_CONTEXT;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    pthread_mutex_lock(&import_mutex);
    import *opened = with_ticket(ticket);
    status = opened ? open_to_current_device(opened->pool) : add_import(ticket, context_id);
    if (status == CUDA_SUCCESS) {
        opened = opened ? opened : imports;
        opened->opens++;
        *address = opened->address;
    }
    pthread_mutex_unlock(&import_mutex);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return status;
}

static CUresult open_handle(CUresult (*open)(CUdeviceptr *, CUipcMemHandle, unsigned),
                            CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    bridge_ticket ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    if (!address || flags & ~(unsigned)CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS ||
        memcmp(ticket.magic, BRIDGE_MAGIC, sizeof ticket.magic) != 0)
        return open(address, handle, flags);
    return open_ticket(address, &ticket);
}

HOOK(cuIpcOpenMemHandle, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags)) {
    ENTER(cuIpcOpenMemHandle, (address, handle, flags));
    return open_handle(driver.cuIpcOpenMemHandle, address, handle, flags);
}

HOOK(cuIpcOpenMemHandle_v2, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags)) {
    ENTER(cuIpcOpenMemHandle_v2, (address, handle, flags));
    return open_handle(driver.cuIpcOpenMemHandle_v2, address, handle, flags);
}

static import **at_address(CUdeviceptr address) {
    import **link = &imports;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

static void remove_import(import **link) {
    import *closed = *link;
    *link = closed->next;
    discard(closed);
}

/* Unmapping pool memory does not wait for the kernels that still use it; the real close does. */
static CUresult wait_before_unmapping(void) {
    context *current = context_pin_current();
    if (!current)
        return CUDA_SUCCESS;
    bool no_capture = capture_exclude();
    CUresult status = no_capture ? wait_for_context(current) : wait_during_capture(current);
    if (no_capture)
        capture_readmit();
    context_unpin(current);
    return status;
}

HOOK(cuIpcCloseMemHandle, (CUdeviceptr address)) {
    ENTER(cuIpcCloseMemHandle, (address));
    pthread_mutex_lock(&import_mutex);
    import *opened = *at_address(address);
    bool is_last = opened && opened->opens == 1;
    if (opened && !is_last)
        opened->opens--;
    pthread_mutex_unlock(&import_mutex);
    if (!is_last)
        return opened ? CUDA_SUCCESS : driver.cuIpcCloseMemHandle(address);
    CUresult status = wait_before_unmapping();
    pthread_mutex_lock(&import_mutex);
    import **link = at_address(address);
    if (status == CUDA_SUCCESS && *link && !--(*link)->opens)
        remove_import(link);
    pthread_mutex_unlock(&import_mutex);
    return status;
}

bool imports_belong_to(unsigned long long context_id) {
    pthread_mutex_lock(&import_mutex);
    const import *found = imports;
    while (found && found->context_id != context_id)
        found = found->next;
    pthread_mutex_unlock(&import_mutex);
    return found;
}

void imports_close(unsigned long long context_id) {
    pthread_mutex_lock(&import_mutex);
    for (import **link = &imports; *link;) {
        if ((*link)->context_id == context_id)
            remove_import(link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&import_mutex);
}
