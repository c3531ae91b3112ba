/* Mistakes and faults get the driver's own status, and leave the cache whole. */
#include "tests/preload/scenario.h"

/* No block is handed out twice, and hits still happen. */
static void check_cache_is_whole(size_t size) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CUdeviceptr blocks[4];
        for (uint32_t i = 0; i < COUNT(blocks); i++)
            OK(launch_fill(NULL, blocks[i] = obtain(memory, size), size, i));
        for (uint32_t i = 0; i < COUNT(blocks); i++)
            EQUAL(mismatches(NULL, blocks[i], size, i), 0);
        for (uint32_t i = 0; i < COUNT(blocks); i++)
            OK(release(memory, blocks[i]));
        OK(cu.CtxSynchronize());
        uint64_t hits = stats(memory).hits;
        warm(memory, size);
        if (is_caching())
            EQUAL(stats(memory).hits, hits + 1);
    }
}

static void make_bad_requests(void) {
    CUdeviceptr block = 7;
    void *pointer = &block;
    size_t pitch;
    SAME(cu.MemAlloc(NULL, MIB));
    SAME(cu.MemAlloc(&block, 0));
    SAME(cu.MemAlloc(&block, SIZE_MAX));
    SAME(cu.MemAlloc(&block, SIZE_MAX - 511));
    SAME(cu.MemAlloc(&block, SIZE_MAX / 2 + 1));
    SAME(block);
    SAME(cu.MemHostAlloc(NULL, MIB, 0));
    SAME(cu.MemHostAlloc(&pointer, MIB, 64));
    SAME(cu.MemHostAlloc(&pointer, 0, 0));
    SAME(pointer == NULL);
    SAME(cu.MemHostAlloc(&pointer, SIZE_MAX - 100, 0));
    SAME(cu.MemAllocHost(NULL, MIB));
    SAME(cu.MemAllocPitch(NULL, &pitch, 1024, 1024, 4));
    SAME(cu.MemAllocPitch(&block, NULL, 1024, 1024, 4));
    SAME(cu.MemAllocPitch(&block, &pitch, 1024, 1024, 3));
    SAME(cu.MemAllocPitch(&block, &pitch, 0, 1024, 4));
    SAME(cu.MemAllocPitch(&block, &pitch, 1024, 0, 4));
}

SCENARIO(bad_requests) {
    make_bad_requests();
    check_cache_is_whole(MIB);
    make_bad_requests();
    check_cache_is_whole(MIB);
}

static void make_bad_frees(size_t size) {
    CUdeviceptr block = device_block(size);
    char *staging = pinned_block(size);
    NOTE("%zu bytes", size);
    SAME(cu.MemFree(block + 512));
    SAME(cu.MemFreeAsync(block + 512, NULL));
    SAME(cu.MemFreeHost(staging + 512));
    SAME(cu.MemFreeHost(pointer_to(block)));
    SAME(cu.MemFree(address_of(staging)));
    SAME(cu.MemFreeAsync(address_of(staging), NULL));
    SAME(cu.MemFree(address_of(&size)));
    SAME(cu.MemFreeHost(&size));
    check_usable(block, size);
    OK(cu.MemFree(block));
    OK(cu.MemFreeHost(staging));
    SAME(cu.MemFree(block));
    SAME(cu.MemFreeAsync(block, NULL));
    SAME(cu.MemFreeHost(pointer_to(block)));
    SAME(cu.MemFreeHost(staging));
    SAME(cu.MemFree(address_of(staging)));
    check_cache_is_whole(size);
}

SCENARIO(bad_frees) {
    make_bad_frees(4 * KIB);
    make_bad_frees(4 * MIB);
    make_bad_frees(4 * MIB);
    SAME(cu.MemFree(0));
    SAME(cu.MemFreeHost(NULL));
}

static void *call_without_a_context(void *unused) {
    CUdeviceptr block;
    size_t available, total;
    SAME(allocate(POOLSHIM_DEVICE, &block, MIB));
    SAME(allocate(POOLSHIM_PINNED, &block, MIB));
    SAME(cu.MemGetInfo(&available, &total));
    return unused;
}

SCENARIO(no_current_context) {
    check_cache_is_whole(MIB);
    on_another_thread(call_without_a_context, NULL);
}

SCENARIO(plain_block_freed_in_stream_order) {
    for (int round = 0; round < 3; round++) {
        CUdeviceptr block = device_block(4 * MIB);
        busy_stream busy = keep_busy(UNTIL_LET_GO);
        OK(launch_fill(busy.stream, block, 4 * MIB, 0xdead));
        SAME((round == 2 ? per_thread : cu).MemFreeAsync(block, busy.stream));
        block = device_block(4 * MIB);
        OK(launch_fill(NULL, block, 4 * MIB, 0x600d));
        OK(cu.StreamSynchronize(NULL));
        CHECK(!has_finished(busy));
        let_go(busy);
        EQUAL(mismatches(NULL, block, 4 * MIB, 0x600d), 0);
        OK(cu.MemFree(block));
    }
    check_cache_is_whole(4 * MIB);
}

SCENARIO(stream_ordered_block_freed_plainly) {
    CUdeviceptr block;
    OK(cu.MemAllocAsync(&block, 4 * MIB, NULL));
    check_usable(block, 4 * MIB);
    SAME(cu.MemFree(block));
    SAME(driver_knows(block));
    SAME(cu.MemFree(block));
    check_cache_is_whole(4 * MIB);
}

SCENARIO(block_from_behind_the_shim) {
    CUdeviceptr block;
    void *staging;
    OK(raw.MemAlloc(&block, 4 * MIB));
    OK(raw.MemHostAlloc(&staging, 4 * MIB, 0));
    OK(cu.MemFree(block));
    OK(cu.MemFreeHost(staging));
    CHECK(!driver_knows(block) && !driver_knows(address_of(staging)));
}

/* The driver is likely to give the address out again, now for a block of another size. */
SCENARIO(block_freed_behind_the_shim, .own_process = true) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CUdeviceptr block = obtain(memory, 8 * MIB);
        OK(memory == POOLSHIM_DEVICE ? raw.MemFree(block) : raw.MemFreeHost(pointer_to(block)));
        OK(cu.CtxSynchronize());
        CUdeviceptr smaller = obtain(memory, 4 * MIB);
        CHECK(smaller == block || !is_simulated());
        OK(release(memory, smaller));
    }
    check_cache_is_whole(8 * MIB);
    check_cache_is_whole(4 * MIB);
}

/* The shim sees only the free, and must not take the small block for the large one. */
SCENARIO(address_reused_behind_the_shim, .own_process = true, .only = "bare auto native") {
    CUdeviceptr large = device_block(100 * MIB), small;
    OK(raw.MemFree(large));
    OK(raw.MemAlloc(&small, 2 * MIB));
    CHECK(small == large || !is_simulated());
    OK(cu.MemFree(small));
    size_t size;
    large = device_block(100 * MIB);
    OK(raw.MemGetAddressRange(NULL, &size, large));
    COMPARE(size, >=, 100 * MIB);
}

static void describe_faulted_context(bool free_finds_it) {
    CUdeviceptr live = device_block(MIB), other = device_block(MIB), block;
    void *staging = pinned_block(MIB);
    size_t available, total;
    check_cache_is_whole(MIB);
    OK(launch_fill(NULL, 8, sizeof(uint32_t), 1));
    SAME(free_finds_it ? cu.MemFree(other) : cu.CtxSynchronize());
    SAME(allocate(POOLSHIM_DEVICE, &block, MIB));
    SAME(allocate(POOLSHIM_DEVICE, &block, 20 * MIB));
    SAME(allocate(POOLSHIM_PINNED, &block, MIB));
    SAME(cu.MemFree(live));
    SAME(cu.MemFree(live + 8));
    SAME(cu.MemFreeHost(staging));
    SAME(cu.MemGetInfo(&available, &total));
    SAME(cu.DevicePrimaryCtxReset(0));
    SAME(allocate(POOLSHIM_DEVICE, &block, MIB));
    EXPECT("reports 1");
}

/* A fault on a real card disturbs the other processes on it, so these run alone. */
SCENARIO(sticky_error_found_by_a_free, .own_process = true, .whole_card = true, .skip = "ordered") {
    describe_faulted_context(true);
}

SCENARIO(sticky_error_already_known, .own_process = true, .simulated = true) {
    describe_faulted_context(false);
}
