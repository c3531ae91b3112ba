/* Contexts end with blocks live and idle, and blocks are freed far from where they were made. */
#include "tests/preload/scenario.h"

#define SLACK (8 * MIB)

static const size_t sizes[] = {4 * KIB, 24 * MIB, 96 * MIB};

typedef struct {
    CUdeviceptr live[COUNT(sizes)], idle[COUNT(sizes)], pinned_live, pinned_idle;
} leftovers;

static leftovers leave_blocks(void) {
    leftovers left = {.pinned_live = obtain(POOLSHIM_PINNED, MIB),
                      .pinned_idle = obtain(POOLSHIM_PINNED, MIB)};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        check_usable(left.live[i] = device_block(sizes[i]), 4 * KIB);
        check_usable(left.idle[i] = device_block(sizes[i]), 4 * KIB);
        OK(cu.MemFree(left.idle[i]));
    }
    check_usable(left.pinned_idle, MIB);
    OK(release(POOLSHIM_PINNED, left.pinned_idle));
    return left;
}

static void check_all_gone(const leftovers *left) {
    for (size_t i = 0; i < COUNT(sizes); i++)
        CHECK(!driver_knows(left->live[i]) && !driver_knows(left->idle[i]));
    CHECK(!driver_knows(left->pinned_live) && !driver_knows(left->pinned_idle));
    for (poolshim_memory memory = 0; memory < 2; memory++)
        EQUAL(stats(memory).live_bytes + stats(memory).idle_bytes, 0);
}

static void check_primary_ends_cleanly(CUresult (*end)(CUdevice)) {
    size_t before = truly_free();
    for (int round = 0; round < 2; round++) {
        leftovers left = leave_blocks();
        CUdeviceptr block;
        unsigned flags;
        int active;
        OK(end(0));
        OK(cu.DevicePrimaryCtxGetState(0, &flags, &active));
        CHECK(!active);
        check_all_gone(&left);
        SAME(cu.MemAlloc(&block, sizes[1]));
        SAME(cu.MemFree(left.live[1]));
        SAME(cu.DevicePrimaryCtxRelease(0));
        start_cuda();
        COMPARE(truly_free() + SLACK, >=, before);
        SAME(cu.MemFree(left.live[1]));
    }
}

SCENARIO(device_reset, .whole_card = true) {
    check_primary_ends_cleanly(cu.DevicePrimaryCtxReset);
}

SCENARIO(last_primary_release, .whole_card = true) {
    CUcontext again;
    CUdeviceptr block = device_block(MIB);
    OK(cu.DevicePrimaryCtxRetain(&again, 0));
    OK(cu.DevicePrimaryCtxRelease(0));
    check_usable(block, MIB);
    check_primary_ends_cleanly(cu.DevicePrimaryCtxRelease);
}

static void *use_and_destroy_a_context(void *unused) {
    CUcontext context, current;
    OK(cu.CtxCreate(&context, 0, 0));
    load_kernels();
    leftovers left = leave_blocks();
    OK(cu.CtxDestroy(context));
    OK(cu.CtxGetCurrent(&current));
    CHECK(!current);
    check_all_gone(&left);
    return unused;
}

SCENARIO(context_destruction, .whole_card = true) {
    size_t before = truly_free();
    on_another_thread(use_and_destroy_a_context, NULL);
    COMPARE(truly_free() + SLACK, >=, before);
    warm(POOLSHIM_DEVICE, MIB);
}

/* The idle blocks expire while the old context's streams and events are gone, and the shim has had
 * no call from which to learn it. */
SCENARIO(reset_behind_the_shim, .simulated = true,
         .environment = "POOLSHIM_IDLE_TIME=50ms POOLSHIM_PINNED_IDLE_TIME=50ms") {
    leave_blocks();
    OK(raw.DevicePrimaryCtxReset(0));
    OK(raw.DevicePrimaryCtxRetain(&primary, 0));
    sleep_ms(150);
    start_cuda();
    leave_blocks();
}

SCENARIO(last_release_behind_the_shim, .simulated = true,
         .environment = "POOLSHIM_IDLE_TIME=50ms POOLSHIM_PINNED_IDLE_TIME=50ms") {
    leave_blocks();
    OK(raw.DevicePrimaryCtxRelease(0));
    sleep_ms(150);
    EQUAL(counter("stale_handles"), 0);
}

typedef struct {
    poolshim_memory memory;
    CUdeviceptr block;
    CUcontext current;
    CUresult status;
} errand;

static void *free_elsewhere(void *data) {
    errand *job = data;
    CUcontext after;
    OK(cu.CtxSetCurrent(job->current));
    job->status = release(job->memory, job->block);
    OK(cu.CtxGetCurrent(&after));
    CHECK(after == job->current);
    return NULL;
}

/* The free waits for the context that owns the block, and the block goes home. */
static void check_free_from(CUcontext current) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        errand job = {memory, obtain(memory, 4 * MIB), current, CUDA_ERROR_UNKNOWN};
        busy_stream busy = keep_busy(BRIEFLY);
        OK(launch_fill(busy.stream, job.block, 4 * MIB, 0xdead));
        on_another_thread(free_elsewhere, &job);
        OK(job.status);
        CHECK(has_finished(busy) || is_variant("ordered"));
        CUdeviceptr block = obtain(memory, 4 * MIB);
        OK(launch_fill(NULL, block, 4 * MIB, 0x600d));
        OK(cu.StreamSynchronize(NULL));
        let_go(busy);
        EQUAL(mismatches(NULL, block, 4 * MIB, 0x600d), 0);
        OK(release(memory, block));
    }
}

SCENARIO(free_from_another_thread) {
    check_free_from(primary);
    if (is_caching())
        COMPARE(stats(POOLSHIM_DEVICE).hits, >=, 1);
}

SCENARIO(free_with_no_context_current) {
    check_free_from(NULL);
}

static void check_blocks_stay_with_their_context(CUcontext other, CUdevice device) {
    OK(cu.CtxSetCurrent(other));
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CUdeviceptr block = obtain(memory, 4 * MIB);
        CUcontext owner;
        int ordinal;
        OK(cu.PointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, block));
        OK(cu.PointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, block));
        CHECK(owner == other && ordinal == device);
        OK(release(memory, block));
    }
    OK(cu.CtxSetCurrent(primary));
}

SCENARIO(free_from_another_context, .own_process = true) {
    CUcontext other;
    OK(cu.CtxCreate(&other, 0, 0));
    OK(cu.CtxSetCurrent(primary));
    check_free_from(other);
    check_blocks_stay_with_their_context(other, 0);
    CUdeviceptr survivor = device_block(4 * MIB);
    OK(cu.CtxDestroy(other));
    check_usable(survivor, 4 * MIB);
}

SCENARIO(free_from_another_device, .simulated = true, .environment = "SIM_DEVICES=3") {
    CUcontext other;
    OK(cu.DevicePrimaryCtxRetain(&other, 2));
    check_free_from(other);
    check_blocks_stay_with_their_context(other, 2);
    CUdeviceptr survivor = device_block(4 * MIB);
    OK(cu.DevicePrimaryCtxReset(2));
    check_usable(survivor, 4 * MIB);
    EXPECT("account kind=device device=0 : calls=3");
    EXPECT("account kind=device device=2 : calls=1 hits=0");
}

SCENARIO(reset_during_a_capture, .simulated = true) {
    OK(cu.StreamBeginCapture(new_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cu.DevicePrimaryCtxReset(0));
    start_cuda();
    warm(POOLSHIM_DEVICE, MIB);
    warm(POOLSHIM_DEVICE, MIB);
    if (is_caching())
        EQUAL(stats(POOLSHIM_DEVICE).hits, 1);
}

SCENARIO(contexts_come_and_go, .simulated = true, .stress = true,
         .environment = "POOLSHIM_IDLE_TIME=1ms POOLSHIM_PINNED_IDLE_TIME=1ms") {
    uint64_t bytes = counter("device_bytes"), streams = counter("streams");
    for (int i = 0; i < 100; i++)
        on_another_thread(use_and_destroy_a_context, NULL);
    EQUAL(counter("device_bytes"), bytes);
    EQUAL(counter("streams"), streams);
    EQUAL(counter("pools"), 0);
    COMPARE(counter("events"), <=, 1); /* the primary context may have been given one */
}
