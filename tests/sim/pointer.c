/* Questions about a pointer. */
#include "tests/sim/driver.h"

typedef struct {
    uint64_t value;
    size_t size; /* 0 if there is no such attribute */
} answer;

static answer wide(uint64_t value) {
    return (answer){value, sizeof(uint64_t)};
}

static answer narrow(int value) {
    return (answer){(uint32_t)value, sizeof(uint32_t)};
}

static bool host_can_touch(const block *memory) {
    return memory->kind == PINNED || memory->kind == MANAGED;
}

static answer describe(const block *memory, CUpointer_attribute attribute, uint64_t address) {
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return wide((uintptr_t)memory->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return narrow(memory->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return wide(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return wide(host_can_touch(memory) ? address : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return narrow(memory->sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return wide(memory->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return narrow(memory->kind == MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return narrow(memory->device);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return narrow(memory->kind == ORDINARY);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return wide(memory->span.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return wide(memory->span.size);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return narrow(1);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return wide(memory->pool ? memory->pool->handle_types : 0);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return narrow(CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return wide((uintptr_t)memory->pool);
    default:
        return (answer){0};
    }
}

/* What cuPointerGetAttributes says of memory that the driver does not know. */
static answer describe_unknown(CUpointer_attribute attribute, uint64_t address) {
    if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        return wide(address);
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        return narrow(CU_DEVICE_INVALID);
    return (answer){0, describe(&(block){.kind = ORDINARY}, attribute, address).size};
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER();
    const block *memory = block_visible(address);
    VALID(value && memory);
    VALID(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || host_can_touch(memory));
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
        TRY(context_status(current()));
    answer found = describe(memory, attribute, address);
    VALID(found.size);
    memcpy(value, &found.value, found.size);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    ENTER();
    VALID(count && attributes && values);
    const block *memory = block_visible(address);
    for (unsigned i = 0; i < count; i++) {
        answer found = memory ? describe(memory, attributes[i], address)
                              : describe_unknown(attributes[i], address);
        VALID(found.size && values[i]);
        bool is_range = attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR ||
                        attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE;
        if (memory || !is_range)
            memcpy(values[i], &found.value, found.size);
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
    ENTER();
    block *memory = block_visible(address);
    VALID(value && memory && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    memory->sync_memops = *(const int *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address) {
    ENTER_CONTEXT();
    const block *memory = block_visible(address);
    if (start)
        *start = memory ? memory->span.start : 0;
    if (size)
        *size = memory ? memory->span.size : 0;
    return memory ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemHostGetFlags(unsigned *flags, void *pointer) {
    ENTER_CONTEXT();
    const block *memory = block_visible((uintptr_t)pointer);
    VALID(flags && memory && memory->kind == PINNED);
    *flags = memory->host_flags;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags) {
    ENTER_CONTEXT();
    const block *memory = block_visible((uintptr_t)pointer);
    VALID(address && flags == 0 && memory && memory->kind == PINNED);
    *address = (uintptr_t)pointer;
    return CUDA_SUCCESS;
}
