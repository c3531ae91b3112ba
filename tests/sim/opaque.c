/* Allocations that have no address: they only take room on the card. */
#include "tests/sim/driver.h"

#define PAGE (2 * MIB)

static CUresult reserve(object **created, object_type type, CUcontext context, CUdevice device,
                        uint64_t bytes) {
    if (bytes > config.device_memory || !device_charge(device, round_up(bytes, PAGE)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *created = object_create(type, sizeof **created, context);
    (*created)->device = device;
    (*created)->charge = round_up(bytes, PAGE);
    return CUDA_SUCCESS;
}

static uint64_t channel_bytes(CUarray_format format) {
    if (format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8)
        return 1;
    bool is_short = format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16;
    return is_short || format == CU_AD_FORMAT_HALF ? 2 : 4;
}

static CUresult create_array(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    VALID(array && shape && shape->Width && shape->NumChannels);
    uint64_t elements = shape->Width * larger(shape->Height, 1) * larger(shape->Depth, 1);
    uint64_t bytes = elements * shape->NumChannels * channel_bytes(shape->Format);
    object *created;
    TRY(reserve(&created, ARRAY, current(), current()->device, bytes));
    *array = (CUarray)created;
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    ENTER_CONTEXT();
    return create_array(array, shape);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    ENTER_CONTEXT();
    VALID(shape);
    return create_array(array, &(CUDA_ARRAY3D_DESCRIPTOR){.Width = shape->Width,
                                                          .Height = shape->Height,
                                                          .Format = shape->Format,
                                                          .NumChannels = shape->NumChannels});
}

CUresult cuArrayDestroy(CUarray array) {
    ENTER_CONTEXT();
    return object_destroy(array, ARRAY);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels) {
    ENTER_CONTEXT();
    return create_array((CUarray *)array, shape);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
    ENTER_CONTEXT();
    return object_destroy(array, ARRAY);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    ENTER();
    VALID(handle && properties && size && size % PAGE == 0);
    TRY(device_check(properties->location.id));
    object *created;
    TRY(reserve(&created, PHYSICAL, NULL, properties->location.id, size));
    *handle = (uintptr_t)created;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER();
    return object_destroy(as_pointer(handle), PHYSICAL) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
