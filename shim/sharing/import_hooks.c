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

/* One for each ticket and context. Those of one ticket share the mapping. */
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

static import *with_ticket(const bridge_ticket *ticket, const unsigned long long *context_id) {
    import *found = imports;
    while (found && (memcmp(&found->ticket, ticket, sizeof *ticket) != 0 ||
                     (context_id && found->context_id != *context_id)))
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
    if (unlisted->address && !with_ticket(&unlisted->ticket, NULL))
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
    const import *mapped = with_ticket(ticket, NULL);
    *fresh = mapped ? *mapped : (import){.ticket = *ticket};
    fresh->context_id = context_id;
    fresh->opens = 0;
    fresh->next = imports;
    CUresult status = mapped ? open_to_current_device(fresh->pool) : map_block(fresh);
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
    context_register(NULL, CONTEXT_MAYBE_PRIMARY);
    if (bridge_is_own(ticket))
        return CUDA_ERROR_INVALID_CONTEXT;
    UNSEEN_BY_CAPTURES;
    pthread_mutex_lock(&import_mutex);
    import *opened = with_ticket(ticket, &context_id);
    status = opened ? CUDA_SUCCESS : add_import(ticket, context_id);
    if (status == CUDA_SUCCESS) {
        opened = opened ? opened : imports;
        opened->opens++;
        *address = opened->address;
    }
    pthread_mutex_unlock(&import_mutex);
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

/* The current context's import there, or else any. The link holds NULL if there is none. */
static import **at_address(CUdeviceptr address) {
    unsigned long long current = 0;
    import **other = NULL;
    import **link = &imports;
    if (imports)
        driver.cuCtxGetId(NULL, &current);
    for (; *link; link = &(*link)->next) {
        if ((*link)->address == address && (*link)->context_id == current)
            return link;
        if ((*link)->address == address)
            other = link;
    }
    return other ? other : link;
}

static void remove_import(import **link) {
    import *closed = *link;
    *link = closed->next;
    discard(closed);
}

/* Unmapping pool memory does not wait for the kernels that still use it; the real close does. */
static CUresult wait_before_unmapping(unsigned long long context_id) {
    context *user = context_pin(context_id);
    if (!user)
        return CUDA_SUCCESS;
    CUresult status = wait_unseen_by_captures(user);
    context_unpin(user);
    return status;
}

HOOK(cuIpcCloseMemHandle, (CUdeviceptr address)) {
    ENTER(cuIpcCloseMemHandle, (address));
    pthread_mutex_lock(&import_mutex);
    import *opened = *at_address(address);
    bool is_last = opened && opened->opens == 1;
    unsigned long long context_id = opened ? opened->context_id : 0;
    if (opened && !is_last)
        opened->opens--;
    pthread_mutex_unlock(&import_mutex);
    if (!is_last)
        return opened ? CUDA_SUCCESS : driver.cuIpcCloseMemHandle(address);
    CUresult status = wait_before_unmapping(context_id);
    UNSEEN_BY_CAPTURES;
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
