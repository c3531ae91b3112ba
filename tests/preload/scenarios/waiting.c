/* Frees wait, mallocs do not, and no block is reused while earlier work can touch it. */
#include "tests/preload/scenario.h"

static const size_t sizes[] = {4 * KIB, 4 * MIB, 96 * MIB};

static void check_free_waits(poolshim_memory memory, size_t size) {
    CUdeviceptr block = obtain(memory, size);
    busy_stream busy = keep_busy(BRIEFLY);
    OK(release(memory, block));
    CHECK(has_finished(busy));
    let_go(busy);
}

SCENARIO(free_waits_for_every_stream, .skip = "ordered") {
    for (size_t i = 0; i < COUNT(sizes); i++)
        check_free_waits(POOLSHIM_DEVICE, sizes[i]);
    check_free_waits(POOLSHIM_DEVICE, 4 * MIB);
    check_free_waits(POOLSHIM_PINNED, 4 * KIB);
    check_free_waits(POOLSHIM_PINNED, 4 * KIB);
}

SCENARIO(malloc_does_not_wait) {
    CUdeviceptr blocks[2][4];
    for (poolshim_memory memory = 0; memory < 2; memory++)
        warm(memory, 4 * MIB);
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    for (poolshim_memory memory = 0; memory < 2; memory++)
        for (size_t i = 0; i < 4; i++) {
            blocks[memory][i] = obtain(memory, i < 2 ? 4 * MIB : i * 5 * KIB);
            OK(release(memory, 0));
            CHECK(!has_finished(busy));
        }
    let_go(busy);
    for (poolshim_memory memory = 0; memory < 2; memory++)
        for (size_t i = 0; i < 4; i++)
            OK(release(memory, blocks[memory][i]));
}

static void check_evicting_does_not_wait(poolshim_memory memory) {
    CUdeviceptr idle[6];
    for (size_t i = 0; i < COUNT(idle); i++)
        idle[i] = obtain(memory, 48 * MIB);
    for (size_t i = 0; i < COUNT(idle); i++)
        OK(release(memory, idle[i]));
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    CUdeviceptr block = obtain(memory, 300 * MIB);
    CHECK(!has_finished(busy));
    let_go(busy);
    OK(release(memory, block));
}

SCENARIO(malloc_that_evicts_does_not_wait, .own_process = true) {
    check_evicting_does_not_wait(POOLSHIM_DEVICE);
    check_evicting_does_not_wait(POOLSHIM_PINNED);
}

/* Two streams that nothing orders but the free. */
static void check_late_write_is_harmless(size_t size, CUstream next_user) {
    CUdeviceptr block = device_block(size);
    busy_stream busy = keep_busy(BRIEFLY);
    OK(launch_fill(busy.stream, block, size, 0xdead));
    OK(cu.MemFree(block));
    block = device_block(size);
    OK(launch_fill(next_user, block, size, 0x600d));
    OK(cu.StreamSynchronize(next_user));
    let_go(busy);
    EQUAL(mismatches(next_user, block, size, 0x600d), 0);
    OK(cu.MemFree(block));
}

SCENARIO(slow_kernel_writes_a_freed_block) {
    CUstream stream = new_stream();
    check_late_write_is_harmless(4 * KIB, stream);
    check_late_write_is_harmless(4 * MIB, stream);
    check_late_write_is_harmless(4 * MIB, NULL);
    check_late_write_is_harmless(4 * MIB, CU_STREAM_PER_THREAD);
    if (is_caching())
        COMPARE(stats(POOLSHIM_DEVICE).hits, >=, 4);
    OK(cu.StreamDestroy(stream));
}

SCENARIO(stream_made_after_the_free_is_ordered_too) {
    CUdeviceptr block = device_block(MIB);
    busy_stream busy = keep_busy(BRIEFLY);
    OK(launch_fill(busy.stream, block, MIB, 0xdead));
    OK(cu.MemFree(block));
    CUstream stream = new_stream();
    block = device_block(MIB);
    OK(launch_fill(stream, block, MIB, 0x600d));
    OK(cu.StreamSynchronize(stream));
    let_go(busy);
    EQUAL(mismatches(stream, block, MIB, 0x600d), 0);
    OK(cu.MemFree(block));
    OK(cu.StreamDestroy(stream));
}

SCENARIO(pinned_block_freed_with_a_copy_in_flight) {
    CUdeviceptr destination = device_block(MIB);
    for (int round = 0; round < 2; round++) {
        void *staging = memset(pinned_block(MIB), 0x11, MIB);
        busy_stream busy = keep_busy(BRIEFLY);
        OK(cu.MemcpyHtoDAsync(destination, staging, MIB, busy.stream));
        OK(cu.MemFreeHost(staging));
        staging = memset(pinned_block(MIB), 0x22, MIB);
        let_go(busy);
        EQUAL(mismatches(NULL, destination, MIB, 0x11111111), 0);
        OK(cu.MemFreeHost(staging));
    }
    OK(cu.MemFree(destination));
}

/* Without this the scenarios above could pass because the driver hides the fault. */
SCENARIO(early_reuse_would_be_caught, .only = "bare") {
    CUdeviceptr block = device_block(MIB);
    CUstream stream = new_stream();
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    OK(launch_fill(busy.stream, block, MIB, 0xdead));
    OK(launch_fill(stream, block, MIB, 0x600d));
    OK(cu.StreamSynchronize(stream));
    let_go(busy);
    EQUAL(mismatches(stream, block, MIB, 0x600d), MIB / 4);
    OK(cu.MemFree(block));
    OK(cu.StreamDestroy(stream));
}

static void *free_in_primary(void *block) {
    OK(cu.CtxSetCurrent(primary));
    OK(cu.MemFree(address_of(block)));
    return NULL;
}

SCENARIO(waiting_free_blocks_no_other_thread, .skip = "bare observe ordered") {
    CUdeviceptr first = device_block(MIB);
    warm(POOLSHIM_DEVICE, MIB);
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    pthread_t freeing = start_thread(free_in_primary, pointer_to(first));
    sleep_ms(30);
    CUdeviceptr hit = device_block(MIB), miss = device_block(MIB);
    CHECK(hit != first && miss != first && !has_finished(busy));
    let_go(busy);
    OK(pthread_join(freeing, NULL));
    OK(cu.MemFree(hit));
    OK(cu.MemFree(miss));
}

SCENARIO(ordered_free_does_not_block, .only = "ordered") {
    CUdeviceptr block = device_block(4 * MIB);
    void *staging = pinned_block(MIB);
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    for (int i = 0; i < 20; i++) {
        OK(launch_fill(busy.stream, block, 4 * MIB, 1));
        OK(cu.MemFree(block));
        block = device_block(4 * MIB);
    }
    OK(cu.MemFreeHost(staging));
    void *other = pinned_block(MIB);
    CHECK(other != staging && !has_finished(busy));
    EQUAL(stats(POOLSHIM_DEVICE).hits, 20);
    let_go(busy);
    OK(cu.MemFree(block));
    OK(cu.CtxSynchronize());
    CHECK(pinned_block(MIB) == staging);
    OK(cu.MemFreeHost(staging));
    OK(cu.MemFreeHost(other));
}

/* A fence in the owner's context does not hold back a copy in another's. */
static void check_other_context_writes_recycled_block(CUcontext other) {
    void *source;
    OK(cu.CtxSetCurrent(other));
    CUstream stream = new_stream();
    OK(cu.CtxSetCurrent(primary));
    OK(cu.MemHostAlloc(&source, MIB, CU_MEMHOSTALLOC_PORTABLE));
    memset(source, 0x11, MIB);
    CUdeviceptr block = device_block(MIB);
    busy_stream busy = keep_busy(BRIEFLY);
    OK(launch_fill(busy.stream, block, MIB, 0xdead));
    OK(cu.MemFree(block));
    block = device_block(MIB);
    OK(cu.CtxSetCurrent(other));
    OK(cu.MemcpyHtoDAsync(block, source, MIB, stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.CtxSetCurrent(primary));
    let_go(busy);
    EQUAL(mismatches(NULL, block, MIB, 0x11111111), 0);
}

SCENARIO(recycled_block_is_written_from_another_context, .own_process = true,
         .only = "bare auto ordered") {
    CUcontext other;
    OK(cu.CtxCreate(&other, 0, 0));
    check_other_context_writes_recycled_block(other);
}

SCENARIO(recycled_block_is_written_from_another_device, .simulated = true,
         .environment = "SIM_DEVICES=2") {
    CUcontext other;
    OK(cu.DevicePrimaryCtxRetain(&other, 1));
    check_other_context_writes_recycled_block(other);
}

/* Memory that leaves the cache, by any door, must outlast the work that was using it. */
SCENARIO(freed_block_is_flushed_with_work_pending) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CUdeviceptr block = obtain(memory, 8 * MIB);
        busy_stream busy = keep_busy(BRIEFLY);
        OK(launch_fill(busy.stream, block, 8 * MIB, 0xdead));
        OK(release(memory, block));
        poolshim_flush_device();
        poolshim_flush_pinned();
        block = obtain(memory, 6 * MIB);
        OK(launch_fill(NULL, block, 6 * MIB, 0x600d));
        OK(cu.StreamSynchronize(NULL));
        let_go(busy);
        EQUAL(mismatches(NULL, block, 6 * MIB, 0x600d), 0);
        OK(release(memory, block));
    }
}

/* On a hit and on a miss, and visibly to the host or to any stream at once. */
static void check_filled(bool with_zeros) {
    CUstream stream = new_stream();
    for (int round = 0; round < 4; round++) {
        poolshim_memory memory = round / 2;
        CUdeviceptr block = obtain(memory, MIB);
        if (memory == POOLSHIM_PINNED)
            CHECK((((uint32_t *)pointer_to(block))[MIB / 4 - 1] == 0) == with_zeros);
        EQUAL(mismatches(stream, block, MIB, 0), with_zeros ? 0 : MIB / 4);
        OK(launch_fill(stream, block, MIB, with_zeros ? 7 : 0));
        OK(release(memory, block));
    }
    EQUAL(stats(POOLSHIM_DEVICE).hits, 1);
}

SCENARIO(fill_zero_rescues, .environment = "POOLSHIM_FILL=zero", .only = "auto ordered") {
    check_filled(true);
}

SCENARIO(fill_poison_exposes, .environment = "POOLSHIM_FILL=poison", .only = "auto ordered") {
    check_filled(false);
}
