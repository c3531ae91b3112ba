/* Pointer queries. The driver knows a block by its rounded size, by its pool, and even after the
 * program has freed it. These answer as it would for the allocation that the program asked for. */
#include "shim/cache/pointer.h"
#include "shim/intercept/hook.h"
#include "shim/sharing/signs.h"

static void correct(void *value, CUpointer_attribute attribute, const pointer_view *view) {
    if (!value || view->state != POINTER_LIVE)
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = view->base;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = view->size;
    if (!view->is_pooled)
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = view->context;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
        *(CUmemoryPool *)value = NULL;
    if (attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
        *(unsigned char *)value = 1;
    if (attribute == CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES)
        *(unsigned *)value = 0;
    /* The answer must stay "no", but later blocks can be ones that say "yes". */
    if (attribute == CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE)
        signs_report("the program asked about GPUDirect RDMA");
}

HOOK(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address)) {
    ENTER(cuPointerGetAttribute, (value, attribute, address));
    pointer_view view = pointer_look_up(address);
    CUresult status = driver.cuPointerGetAttribute(value, attribute, view.for_driver);
    if (status == CUDA_SUCCESS)
        correct(value, attribute, &view);
    return status;
}

HOOK(cuPointerGetAttributes,
     (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)) {
    ENTER(cuPointerGetAttributes, (count, attributes, values, address));
    pointer_view view = pointer_look_up(address);
    CUresult status = driver.cuPointerGetAttributes(count, attributes, values, view.for_driver);
    for (unsigned i = 0; i < count && status == CUDA_SUCCESS; i++) {
        correct(values[i], attributes[i], &view);
        /* The driver echoes an address that it does not know. */
        if (view.state == POINTER_FREED && attributes[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER &&
            values[i] && *(void **)values[i] == host_pointer(view.for_driver))
            *(void **)values[i] = host_pointer(address);
    }
    return status;
}

HOOK(cuMemGetAddressRange_v2, (CUdeviceptr * base, size_t *size, CUdeviceptr address)) {
    ENTER(cuMemGetAddressRange_v2, (base, size, address));
    pointer_view view = pointer_look_up(address);
    CUresult status = driver.cuMemGetAddressRange_v2(base, size, view.for_driver);
    if (status == CUDA_SUCCESS) {
        correct(base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, &view);
        correct(size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, &view);
    }
    return status;
}

HOOK(cuMemHostGetFlags, (unsigned *flags, void *pointer)) {
    ENTER(cuMemHostGetFlags, (flags, pointer));
    return driver.cuMemHostGetFlags(flags,
                                    host_pointer(pointer_look_up((uintptr_t)pointer).for_driver));
}

HOOK(cuMemHostGetDevicePointer_v2, (CUdeviceptr * address, void *pointer, unsigned flags)) {
    ENTER(cuMemHostGetDevicePointer_v2, (address, pointer, flags));
    return driver.cuMemHostGetDevicePointer_v2(
        address, host_pointer(pointer_look_up((uintptr_t)pointer).for_driver), flags);
}

/* The block's next owner would inherit a changed attribute. Setting the default changes nothing,
 * and communication libraries set it on every buffer. */
HOOK(cuPointerSetAttribute,
     (const void *value, CUpointer_attribute attribute, CUdeviceptr address)) {
    ENTER(cuPointerSetAttribute, (value, attribute, address));
    pointer_view view = pointer_look_up(address);
    unsigned before = 0;
    unsigned after = 0;
    driver.cuPointerGetAttribute(&before, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, view.for_driver);
    CUresult status = driver.cuPointerSetAttribute(value, attribute, view.for_driver);
    driver.cuPointerGetAttribute(&after, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, view.for_driver);
    if (status == CUDA_SUCCESS &&
        (attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || before != after))
        pointer_forbid_reuse(&view, 0);
    return status;
}

HOOK(cuMemGetHandleForAddressRange,
     (void *handle, CUdeviceptr address, size_t size, int type, unsigned long long flags)) {
    ENTER(cuMemGetHandleForAddressRange, (handle, address, size, type, flags));
    signs_report("the program exported memory to another device's driver");
    pointer_view view = pointer_look_up(address);
    CUresult status =
        driver.cuMemGetHandleForAddressRange(handle, view.for_driver, size, type, flags);
    if (status == CUDA_SUCCESS)
        pointer_forbid_reuse(&view, 0);
    return status;
}
