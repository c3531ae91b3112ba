/* Virtual memory management. The memory behind a handle lives until the handle is released and its
 * last mapping is gone, and programs commonly release it straight after mapping it. A block's
 * attachment counts its mappings; a mapping's attachment is its block. */
#include "shim/cache/block.h"
#include "shim/cache/tracked.h"
#include "shim/clock.h"
#include "shim/intercept/hook.h"
#include "shim/lock.h"

#define HANDLE_KEY (UINT64_C(1) << 63)

static pool_registry mappings;
static pool_account mapping_account = {.policy.large_granule = 1};
static pool_cache mapping_cache;

typedef struct {
    CUmemGenericAllocationHandle *handle;
    size_t size;
    const CUmemAllocationProp *properties;
    unsigned long long flags;
} arguments;

static CUresult call_create(void *data) {
    const arguments *given = data;
    return driver.cuMemCreate(given->handle, given->size, given->properties, given->flags);
}

static int device_of(const CUmemAllocationProp *properties) {
    return properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? properties->location.id
                                                                    : NO_DEVICE;
}

HOOK(cuMemCreate, (CUmemGenericAllocationHandle * handle, size_t size,
                   const CUmemAllocationProp *properties, unsigned long long flags)) {
    ENTER(cuMemCreate, (handle, size, properties, flags));
    arguments given = {handle, size, properties, flags};
    memory_request asked = {.kind = KIND_VIRTUAL, .size = size, .caller = CALLER};
    return tracked_allocate(
        &asked,
        handle && size && properties && request_open_on_device(&asked, device_of(properties)),
        (tracked_call){
            .call = call_create, .arguments = &given, .result = handle, .key_bits = HANDLE_KEY});
}

static uintptr_t add_references(pool_block *block, int change) {
    uintptr_t count = (uintptr_t)block->attachment + (uintptr_t)change;
    block->attachment = host_pointer(count);
    return count;
}

static void drop_reference(pool_block *block) {
    if (add_references(block, -1) || !(block->marks & (MARK_CLAIMED | MARK_LOST)))
        return;
    block_discard(block, OUTCOME_BYPASS, clock_precise());
}

static pool_block *take_reference(CUmemGenericAllocationHandle handle) {
    pool_block *block = pool_find(&blocks, handle | HANDLE_KEY);
    if (block)
        add_references(block, 1);
    return block;
}

HOOK(cuMemRelease, (CUmemGenericAllocationHandle handle)) {
    ENTER(cuMemRelease, (handle));
    lock_state();
    pool_block *block = take_reference(handle);
    bool claims = block && !(block->marks & MARK_CLAIMED);
    if (claims)
        block->marks |= MARK_CLAIMED;
    unlock_state();
    CUresult status = driver.cuMemRelease(handle);
    lock_state();
    if (claims && status != CUDA_SUCCESS)
        block->marks &= (uint8_t)~MARK_CLAIMED;
    if (block)
        drop_reference(block);
    unlock_state();
    return status;
}

/* Returns the mapping's size, or 0 if there is none here. */
static uint64_t forget_mapping(CUdeviceptr address) {
    pool_block *mapping = pool_find(&mappings, address);
    if (!mapping)
        return 0;
    uint64_t size = mapping->size;
    if (mapping->attachment)
        drop_reference(mapping->attachment);
    pool_forget(&mappings, mapping);
    return size;
}

HOOK(cuMemMap, (CUdeviceptr address, size_t size, size_t offset,
                CUmemGenericAllocationHandle handle, unsigned long long flags)) {
    ENTER(cuMemMap, (address, size, offset, handle, flags));
    CUresult status = driver.cuMemMap(address, size, offset, handle, flags);
    if (status != CUDA_SUCCESS)
        return status;
    lock_state();
    forget_mapping(address);
    mapping_cache.account = &mapping_account;
    pool_block *mapping = pool_admit(&mappings, &mapping_cache, address, size, size, 0);
    if (mapping)
        mapping->attachment = take_reference(handle);
    unlock_state();
    return status;
}

HOOK(cuMemUnmap, (CUdeviceptr address, size_t size)) {
    ENTER(cuMemUnmap, (address, size));
    CUresult status = driver.cuMemUnmap(address, size);
    lock_state();
    for (uint64_t done = 0, step = 1; status == CUDA_SUCCESS && step && done < size; done += step)
        step = forget_mapping(address + done);
    unlock_state();
    return status;
}
