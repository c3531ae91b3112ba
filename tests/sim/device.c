/* The cards, and how much of each is taken. */
#include <limits.h>
#include <stdio.h>

#include "tests/sim/driver.h"

static uint64_t taken[MAX_DEVICES];

CUresult device_check(CUdevice device) {
    return device >= 0 && device < config.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

uint64_t device_free_bytes(CUdevice device) {
    if (device == HOST)
        return config.pinned_memory - tally.pinned_bytes;
    return config.device_memory - taken[device];
}

static void adjust(CUdevice device, uint64_t change) {
    if (device == HOST) {
        tally.pinned_bytes += change;
    } else {
        taken[device] += change;
        tally.device_bytes += change;
    }
}

bool device_charge(CUdevice device, uint64_t bytes) {
    if (bytes > device_free_bytes(device))
        mempools_yield(device);
    if (bytes > device_free_bytes(device))
        return false;
    adjust(device, bytes);
    return true;
}

void device_refund(CUdevice device, uint64_t bytes) {
    adjust(device, -bytes);
}

CUresult cuDeviceGetCount(int *count) {
    ENTER();
    VALID(count);
    *count = config.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER();
    VALID(device);
    TRY(device_check(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER();
    VALID(name && size > 0);
    TRY(device_check(device));
    snprintf(name, (size_t)size, "Simulated GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    ENTER();
    VALID(uuid);
    TRY(device_check(device));
    memcpy(uuid->bytes, "simulated-gpu-0", sizeof uuid->bytes);
    uuid->bytes[14] = (char)('0' + device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    ENTER();
    VALID(bytes);
    TRY(device_check(device));
    *bytes = config.device_memory;
    return CUDA_SUCCESS;
}

static int attribute_value(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        return config.has_pools;
    case CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES:
        return config.has_pools ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
        return 512;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
        return INT_MAX;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return 9;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return 1;
    default:
        return 0;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER();
    VALID(value && attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    TRY(device_check(device));
    *value = attribute_value(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    ENTER();
    VALID(can);
    TRY(device_check(device));
    TRY(device_check(peer));
    *can = device != peer;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER_CONTEXT();
    if (available)
        *available = device_free_bytes(context->device);
    if (total)
        *total = config.device_memory;
    return CUDA_SUCCESS;
}
