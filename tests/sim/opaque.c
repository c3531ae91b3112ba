/* Arrays and virtual memory. They only take room on the card: no kernel can touch them. */
#include <search.h>

#include "tests/sim/driver.h"

#define PAGE (2 * MIB)

typedef struct {
    object header;
    unsigned mappings;
    bool is_released; /* but kept by its mappings */
} physical;

typedef struct {
    range span;
    physical *memory;
} mapping;

static void *mapping_tree;

static CUresult reserve(object **created, object_type type, CUcontext context, CUdevice device,
                        uint64_t bytes) {
    if (bytes > config.device_memory || !device_charge(device, round_up(bytes, PAGE)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *created = object_create(type, sizeof(physical), context);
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

static CUresult end_if_unused(physical *memory) {
    return memory->is_released && !memory->mappings ? object_destroy(memory, PHYSICAL)
                                                    : CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER();
    physical *memory = as_pointer(handle);
    VALID(!object_check(memory, PHYSICAL) && !memory->is_released);
    memory->is_released = true;
    return end_if_unused(memory);
}

/* The addresses are only names, from a part of the space that no process has. */
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr wish,
                             unsigned long long flags) {
    static uint64_t next = UINT64_C(1) << 60;
    ENTER();
    VALID(address && size && size % PAGE == 0);
    *address = next;
    next += size;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    ENTER();
    VALID(!tfind(&(range){address, size}, &mapping_tree, compare_ranges));
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER();
    mapping wanted = {{address, size}, as_pointer(handle)};
    VALID(!object_check(wanted.memory, PHYSICAL) && size == wanted.memory->header.charge);
    VALID(!tfind(&wanted, &mapping_tree, compare_ranges));
    require(tsearch(memcpy(allocate(sizeof wanted), &wanted, sizeof wanted), &mapping_tree,
                    compare_ranges),
            "tsearch");
    wanted.memory->mappings++;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    ENTER();
    for (uint64_t end = address + size; address < end;) {
        mapping *found = find_range(&mapping_tree, address);
        VALID(found && found->span.start == address && found->span.size <= end - address);
        address += found->span.size;
        tdelete(found, &mapping_tree, compare_ranges);
        found->memory->mappings--;
        end_if_unused(found->memory);
        free(found);
    }
    return CUDA_SUCCESS;
}
