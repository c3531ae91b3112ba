/* Questions about a pointer are answered as for ordinary memory. */
#include "tests/preload/scenario.h"

#define UNTOUCHED UINT64_C(0xeeeeeeeeeeeeeeee)

static CUpointer_attribute attributes[] = {
    CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    CU_POINTER_ATTRIBUTE_DEVICE_POINTER,   CU_POINTER_ATTRIBUTE_HOST_POINTER,
    CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    CU_POINTER_ATTRIBUTE_MAPPED,           CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES,
    CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};

/* In terms that do not depend on where things happen to lie. */
static void print_value(uint64_t value, CUdeviceptr block) {
    if (value == (uintptr_t)primary)
        printf(" primary");
    else if (value - block < GIB)
        printf(" block+%llu", value - block);
    else if (value != UNTOUCHED && value >> 32 == UNTOUCHED >> 32)
        printf(" int:%d", (int)value);
    else
        printf(value == UNTOUCHED ? " -" : " %llx", (unsigned long long)value);
}

static void describe(const char *what, CUdeviceptr block, size_t offset) {
    uint64_t values[COUNT(attributes)];
    void *destinations[COUNT(attributes)];
    printf("%s +%zu singly:", what, offset);
    for (size_t i = 0; i < COUNT(attributes); i++) {
        values[i] = UNTOUCHED;
        CUresult status = cu.PointerGetAttribute(&values[i], attributes[i], block + offset);
        if (status)
            printf(" error%d", status);
        else
            print_value(values[i], block);
        values[i] = UNTOUCHED;
        destinations[i] = &values[i];
    }
    printf("\n%s +%zu together: %d", what, offset,
           cu.PointerGetAttributes(COUNT(attributes), attributes, destinations, block + offset));
    for (size_t i = 0; i < COUNT(attributes); i++)
        print_value(values[i], block);
    CUdeviceptr start = block;
    size_t size = 0;
    CUresult status = cu.MemGetAddressRange(&start, &size, block + offset);
    printf(" range %d", status);
    print_value(start, block);
    printf(" %zu\n", size);
}

static void describe_life(poolshim_memory memory, size_t size) {
    const char *what = memory == POOLSHIM_DEVICE ? "device" : "pinned";
    CUdeviceptr block = obtain(memory, size);
    describe(what, block, 0);
    describe(what, block, size - 1);
    OK(release(memory, block));
}

SCENARIO(attributes_of_fresh_and_recycled_blocks) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        describe_life(memory, 1000);
        describe_life(memory, 900);
        describe_life(memory, 3000000);
        describe_life(memory, 2900000);
    }
}

/* Programs tell device memory from the host's in this way. */
SCENARIO(attributes_of_what_is_not_allocated) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CUdeviceptr block = obtain(memory, 1000);
        describe("past the end", block, 1010);
        OK(release(memory, block));
        describe("freed", block, 0);
        describe("freed", block, 8);
    }
}

SCENARIO(attribute_set_on_a_block_ends_with_it) {
    for (poolshim_memory memory = 0; memory < 2; memory++)
        for (int round = 0; round < 2; round++) {
            CUdeviceptr block = obtain(memory, 4 * MIB);
            int value = 0;
            OK(cu.PointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
            SAME(value);
            value = !value;
            SAME(cu.PointerSetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
            OK(release(memory, block));
        }
}

/* Smaller blocks share a page, and the real driver reports the flags of whichever came first. */
SCENARIO(pinned_flags_are_kept_apart) {
    for (unsigned round = 0; round < 16; round++) {
        unsigned asked = round % 8, flags;
        CUdeviceptr mapped;
        char *pointer;
        OK(cu.MemHostAlloc((void **)&pointer, 2 * MIB, asked));
        OK(cu.MemHostGetFlags(&flags, pointer));
        OK(cu.MemHostGetDevicePointer(&mapped, pointer + 64, 0));
        NOTE("asked %u, has %u, mapped at +%lld", asked, flags, mapped - address_of(pointer));
        OK(cu.MemFreeHost(pointer));
        SAME(cu.MemHostGetFlags(&flags, pointer));
        SAME(cu.MemHostGetDevicePointer(&mapped, pointer, 0));
    }
}

SCENARIO(pitch_is_the_drivers) {
    static const size_t widths[] = {1, 511, 512, 513, 4000, 100000};
    for (size_t i = 0; i < 2 * COUNT(widths); i++) {
        size_t width = widths[i % COUNT(widths)], pitch, size;
        CUdeviceptr block;
        OK(cu.MemAllocPitch(&block, &pitch, width, 7, 4u << i % 3));
        OK(cu.MemGetAddressRange(NULL, &size, block));
        NOTE("width %zu: pitch %zu, size %zu, misaligned by %llu", width, pitch, size, block % 512);
        check_usable(block, pitch * 7);
        OK(cu.MemFree(block));
    }
}

static void fill_from(CUcontext context, CUdeviceptr block, uint32_t value) {
    OK(cu.CtxSetCurrent(context));
    load_kernels();
    OK(launch_fill(NULL, block, MIB, value));
    OK(cu.CtxSynchronize());
    OK(cu.CtxSetCurrent(primary));
    load_kernels();
    EQUAL(mismatches(NULL, block, MIB, value), 0);
}

static CUcontext grant_peer_access(void) {
    CUcontext peer;
    OK(cu.DevicePrimaryCtxRetain(&peer, 1));
    OK(cu.CtxSetCurrent(peer));
    OK(cu.CtxEnablePeerAccess(primary, 0));
    EQUAL(cu.CtxEnablePeerAccess(primary, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    OK(cu.CtxSetCurrent(primary));
    return peer;
}

static void require_a_peer(void) {
    int devices, possible = 0;
    OK(cu.DeviceGetCount(&devices));
    if (devices > 1)
        OK(cu.DeviceCanAccessPeer(&possible, 1, 0));
    if (!possible)
        skip("needs two GPUs with peer access");
}

SCENARIO(peer_access_enabled_after_allocating, .environment = "SIM_DEVICES=2") {
    require_a_peer();
    CUdeviceptr before = device_block(MIB);
    warm(POOLSHIM_DEVICE, MIB);
    CUcontext peer = grant_peer_access();
    fill_from(peer, before, 1);
    fill_from(peer, device_block(MIB), 2);
    fill_from(peer, device_block(40 * MIB), 3);
}

SCENARIO(peer_access_enabled_before_allocating, .simulated = true, .environment = "SIM_DEVICES=2") {
    CUcontext peer = grant_peer_access();
    fill_from(peer, device_block(MIB), 1);
}

SCENARIO(peer_access_is_withdrawn, .simulated = true, .environment = "SIM_DEVICES=2") {
    CUdeviceptr block = device_block(MIB);
    OK(cu.CtxSetCurrent(grant_peer_access()));
    OK(cu.CtxDisablePeerAccess(primary));
    load_kernels();
    OK(launch_fill(NULL, block, MIB, 1));
    EQUAL(cu.CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

SCENARIO(peer_access_first_enabled_behind_the_shim, .simulated = true,
         .environment = "SIM_DEVICES=2") {
    CUdeviceptr block = device_block(MIB);
    CUcontext peer;
    OK(cu.DevicePrimaryCtxRetain(&peer, 1));
    OK(cu.CtxSetCurrent(peer));
    OK(raw.CtxEnablePeerAccess(primary, 0));
    EQUAL(cu.CtxEnablePeerAccess(primary, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    fill_from(peer, block, 1);
}
