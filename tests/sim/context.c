/* Contexts: their lives, each thread's stack of them, faults and peer access. */
#include "tests/sim/driver.h"

enum { STACK_DEPTH = 32 };
#define CONTEXT_BYTES (64 * MIB)

CUcontext all_contexts;

static CUcontext primaries[MAX_DEVICES];
static CUresult device_faults[MAX_DEVICES]; /* outlive a reset, as on the real driver */
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local unsigned depth;

CUcontext current(void) {
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_status(CUcontext context) {
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return PEEK(context->id) ? (CUresult)PEEK(context->fault) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

void context_fault(CUcontext context) {
    tally.faults++;
    device_faults[context->device] = CUDA_ERROR_ILLEGAL_ADDRESS;
    context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUcontext context_new(CUdevice device, bool is_primary) {
    CUcontext context = allocate(sizeof *context);
    context->device = device;
    context->is_primary = is_primary;
    context->next = all_contexts;
    return all_contexts = context;
}

static CUresult activate(CUcontext context) {
    static uint64_t last_id;
    TRY(device_faults[context->device]);
    if (!device_charge(context->device, CONTEXT_BYTES))
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->legacy_stream = stream_create(context, true);
    context->legacy_stream->is_legacy = true;
    context->peers = 0;
    context->id = ++last_id;
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context) {
    while (context->first)
        work_wait(work_in_context(context));
    if (!context->id)
        return;
    context->id = 0;
    objects_end_with(context);
    blocks_end_with(context);
    device_refund(context->device, CONTEXT_BYTES);
}

static CUresult push(CUcontext context) {
    VALID(context && depth < STACK_DEPTH);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *created, CUdevice device) {
    VALID(created);
    TRY(device_check(device));
    CUcontext context = context_new(device, false);
    TRY(activate(context));
    return push(*created = context);
}

CUresult cuCtxCreate_v2(CUcontext *created, unsigned flags, CUdevice device) {
    ENTER();
    return create(created, device);
}

CUresult cuCtxCreate_v3(CUcontext *created, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device) {
    ENTER();
    return create(created, device);
}

CUresult cuCtxCreate_v4(CUcontext *created, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device) {
    ENTER();
    return create(created, device);
}

static CUresult destroy(CUcontext context) {
    VALID(context);
    if (context->is_primary || !context->id)
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    depth -= current() == context;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
    ENTER();
    return destroy(context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    ENTER();
    return destroy(context);
}

CUresult cuCtxDetach(CUcontext context) {
    ENTER();
    return context == current() ? destroy(context) : CUDA_ERROR_INVALID_CONTEXT;
}

static CUcontext primary_of(CUdevice device) {
    if (!primaries[device])
        primaries[device] = context_new(device, true);
    return primaries[device];
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device) {
    ENTER();
    VALID(retained);
    TRY(device_check(device));
    CUcontext context = primary_of(device);
    if (!context->id)
        TRY(activate(context));
    context->retained++;
    *retained = context;
    return CUDA_SUCCESS;
}

static CUresult release_primary(CUdevice device) {
    TRY(device_check(device));
    CUcontext context = primary_of(device);
    if (!context->retained)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--context->retained == 0)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER();
    return release_primary(device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER();
    return release_primary(device);
}

static CUresult reset_primary(CUdevice device) {
    TRY(device_check(device));
    deactivate(primary_of(device));
    return CUDA_SUCCESS;
}

/* Unlike its successor, this one also releases the context. */
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    ENTER();
    TRY(reset_primary(device));
    primary_of(device)->retained = 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER();
    return reset_primary(device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER();
    VALID(flags && active);
    TRY(device_check(device));
    *flags = 0;
    *active = primary_of(device)->id != 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER_UNLOCKED();
    VALID(context);
    *context = current();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER_UNLOCKED();
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    ENTER_UNLOCKED();
    return push(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    ENTER_UNLOCKED();
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER_UNLOCKED();
    context = context ? context : current();
    TRY(context_status(context));
    VALID(id);
    *id = PEEK(context->id);
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device, CUcontext context) {
    TRY(context_status(context));
    VALID(device);
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER_UNLOCKED();
    return get_device(device, current());
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
    ENTER_UNLOCKED();
    return get_device(device, context ? context : current());
}

static CUresult synchronize(CUcontext context) {
    TRY(context_status(context));
    if (!atomic_load_explicit(&context->unsettled, memory_order_acquire) &&
        !PEEK(mempools_unsettled))
        return context_status(context);
    LOCK();
    TRY(capture_check_context(context));
    return work_wait(work_in_context(context));
}

CUresult cuCtxSynchronize(void) {
    ENTER_UNLOCKED();
    return synchronize(current());
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    ENTER_UNLOCKED();
    return synchronize(context ? context : current());
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    ENTER_CONTEXT();
    TRY(context_status(peer));
    VALID(flags == 0);
    if (peer->device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (context->peers >> peer->device & 1)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers |= 1u << peer->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
    ENTER_CONTEXT();
    TRY(context_status(peer));
    if (!(context->peers >> peer->device & 1))
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context->peers &= ~(1u << peer->device);
    return CUDA_SUCCESS;
}
