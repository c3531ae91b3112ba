/* cuCtxWaitEvent, the program's or an ordered free's, holds back the shim's own stream too. */
#include <stdatomic.h>

#include "tests/preload/scenario.h"

#define SLACK (16 * MIB)

/* Makes all later work in the primary context wait for the work so far in `earlier`. */
static void fence_behind(CUcontext earlier) {
    CUresult (*record)(CUcontext, CUevent) = dlsym(driver_library, "cuCtxRecordEvent");
    CUresult (*wait)(CUcontext, CUevent) = dlsym(driver_library, "cuCtxWaitEvent");
    CUevent event;
    if (!record || !wait)
        skip("needs a driver for CUDA 12.5");
    OK(cu.CtxSetCurrent(earlier));
    OK(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(record(earlier, event));
    OK(cu.CtxSetCurrent(primary));
    OK(wait(primary, event));
    OK(cu.EventDestroy(event));
}

static busy_stream fence_behind_a_kernel(unsigned milliseconds) {
    busy_stream busy = keep_busy(milliseconds);
    fence_behind(primary);
    return busy;
}

static void check_miss_after_a_fence(size_t size) {
    CUresult (*query)(CUstream) = symbol(driver_library, "cuStreamQuery");
    CUstream empty = new_stream();
    busy_stream busy = fence_behind_a_kernel(UNTIL_LET_GO);
    SAME(query(empty));
    CUdeviceptr block = device_block(size);
    CHECK(!has_finished(busy));
    let_go(busy);
    OK(cu.MemFree(block));
}

/* Before the shim has a stream, while it has one, and after enough hits have retired it. */
SCENARIO(malloc_after_the_program_fences_the_context, .own_process = true) {
    check_miss_after_a_fence(4 * KIB);
    warm(POOLSHIM_DEVICE, 64 * KIB);
    check_miss_after_a_fence(MIB);
    for (int i = 0; i < 1100; i++)
        OK(cu.MemFree(device_block(4 * KIB)));
    check_miss_after_a_fence(8 * MIB);
}

SCENARIO(malloc_that_evicts_after_the_program_fences_the_context, .own_process = true) {
    warm(POOLSHIM_DEVICE, 500 * MIB);
    check_miss_after_a_fence(600 * MIB);
}

SCENARIO(eviction_behind_an_ordered_free, .own_process = true, .only = "ordered") {
    CUdeviceptr block = device_block(500 * MIB);
    OK(launch_fill(NULL, block, MIB, 1));
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    OK(launch_fill(busy.stream, block, 500 * MIB, 2));
    OK(cu.MemFree(block));
    block = device_block(600 * MIB);
    EQUAL(stats(POOLSHIM_DEVICE).idle_bytes, 0);
    CHECK(!has_finished(busy));
    let_go(busy);
    check_usable(block, 600 * MIB);
    OK(cu.MemFree(block));
}

SCENARIO(malloc_behind_a_fence_on_another_context, .own_process = true) {
    CUcontext other;
    CUdeviceptr first = device_block(4 * KIB);
    OK(cu.CtxCreate(&other, 0, 0));
    load_kernels();
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    fence_behind(other);
    CHECK(device_block(MIB) != first);
    CHECK(!has_finished(busy));
    let_go(busy);
}

/* With ordered frees, setting the pool up leaves a release on the stream. */
SCENARIO(refused_malloc_with_nothing_idle_does_not_wait, .own_process = true, .skip = "ordered") {
    CUdeviceptr block = device_block(MIB);
    busy_stream busy = fence_behind_a_kernel(UNTIL_LET_GO);
    EQUAL(cu.MemAlloc(&block, card_size() + GIB), CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(!has_finished(busy));
    let_go(busy);
}

/* It has to wait for the fence, as docs/compatibility.md says. */
SCENARIO(malloc_gets_idle_memory_from_behind_a_fence, .own_process = true, .whole_card = true,
         .skip = "mempool") {
    device_block(truly_free() - GIB);
    warm(POOLSHIM_DEVICE, 500 * MIB);
    fence_behind_a_kernel(BRIEFLY);
    check_usable(device_block(800 * MIB), MIB);
}

SCENARIO(memory_evicted_behind_a_fence_is_free_once_it_passes, .own_process = true,
         .whole_card = true, .skip = "mempool") {
    size_t before = reported_free();
    warm(POOLSHIM_DEVICE, 500 * MIB);
    busy_stream busy = fence_behind_a_kernel(UNTIL_LET_GO);
    device_block(600 * MIB);
    COMPARE(reported_free() + 600 * MIB, <=, before + SLACK);
    let_go(busy);
    sleep_ms(10); /* for the shim's stream to get there */
    COMPARE(llabs((long long)(reported_free() + 600 * MIB - before)), <=, SLACK);
}

SCENARIO(free_memory_is_right_beside_a_kernel_after_an_old_fence, .own_process = true,
         .whole_card = true, .skip = "mempool") {
    let_go(fence_behind_a_kernel(UNTIL_LET_GO));
    size_t before = reported_free();
    warm(POOLSHIM_DEVICE, 500 * MIB);
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    device_block(600 * MIB);
    sleep_ms(10);
    COMPARE(llabs((long long)(reported_free() + 600 * MIB - before)), <=, SLACK);
    CHECK(!has_finished(busy));
    let_go(busy);
}

static void *allocate_most_of_a_gibibyte(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    device_block(800 * MIB);
    return unused;
}

static void *pin_too_much(void *unused) {
    CUdeviceptr block;
    OK(cu.CtxSetCurrent(primary));
    EQUAL(allocate(POOLSHIM_PINNED, &block, 64 * GIB), CUDA_ERROR_OUT_OF_MEMORY);
    return unused;
}

static void check_holds_up_no_other_thread(void *(*waiter)(void *), busy_stream busy,
                                           bool may_allocate) {
    pthread_t thread = start_thread(waiter, NULL);
    sleep_ms(BRIEFLY);
    fence_behind(primary);
    reported_free();
    if (may_allocate)
        device_block(4 * KIB);
    CHECK(!has_finished(busy));
    let_go(busy);
    OK(pthread_join(thread, NULL));
}

SCENARIO(flush_behind_a_fence_holds_up_no_other_thread, .own_process = true, .whole_card = true,
         .skip = "mempool") {
    device_block(truly_free() - GIB);
    warm(POOLSHIM_DEVICE, 500 * MIB);
    check_holds_up_no_other_thread(allocate_most_of_a_gibibyte, fence_behind_a_kernel(UNTIL_LET_GO),
                                   true);
}

SCENARIO(fill_behind_a_fence_holds_up_no_other_thread, .only = "bare auto",
         .environment = "POOLSHIM_FILL=zero") {
    check_holds_up_no_other_thread(allocate_most_of_a_gibibyte, fence_behind_a_kernel(UNTIL_LET_GO),
                                   false);
}

SCENARIO(pinned_flush_after_an_ordered_free_holds_up_no_other_thread, .simulated = true,
         .own_process = true, .only = "ordered") {
    void *block = pinned_block(MIB);
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    OK(cu.MemFreeHost(block));
    check_holds_up_no_other_thread(pin_too_much, busy, true);
}

static atomic_bool stopping;
static atomic_uint turns;

static void check_turns_pass(busy_stream busy) {
    for (unsigned before = turns; turns - before < 2;)
        CHECK(!has_finished(busy));
    CHECK(!has_finished(busy));
}

static void *keep_missing(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    for (CUstream stream = new_stream(); !stopping; turns++)
        OK(cu.MemFreeAsync(device_block(512), stream));
    return unused;
}

SCENARIO(fence_arrives_during_a_miss, .own_process = true, .simulated = true, .stress = true,
         .only = "bare auto") {
    pthread_t thread = start_thread(keep_missing, NULL);
    for (double end = seconds() + 3; seconds() < end; usleep(100)) {
        busy_stream busy = fence_behind_a_kernel(UNTIL_LET_GO);
        check_turns_pass(busy);
        let_go(busy);
        OK(cu.CtxSynchronize());
    }
    stopping = true;
    OK(pthread_join(thread, NULL));
}

static void *keep_asking(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    for (; !stopping; turns++)
        reported_free();
    return unused;
}

SCENARIO(ordered_free_arrives_during_a_query, .simulated = true, .stress = true, .only = "ordered",
         .environment = "POOLSHIM_MAX_CACHED=0") {
    pthread_t thread = start_thread(keep_asking, NULL);
    for (double end = seconds() + 3; seconds() < end;) {
        CUdeviceptr block = device_block(4 * KIB);
        busy_stream busy = keep_busy(UNTIL_LET_GO);
        OK(cu.MemFree(block));
        check_turns_pass(busy);
        let_go(busy);
        OK(cu.CtxSynchronize());
    }
    stopping = true;
    OK(pthread_join(thread, NULL));
}
