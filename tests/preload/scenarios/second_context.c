/* Another context comes and goes while the first one's blocks are in use. */
#include <stdatomic.h>

#include "tests/preload/scenario.h"

static atomic_bool stopping;

static void *cycle_second_device(void *unused) {
    for (CUcontext second; !stopping;) {
        OK(cu.DevicePrimaryCtxRetain(&second, 1));
        OK(cu.DevicePrimaryCtxRelease(1));
    }
    return unused;
}

/* A pinned free looks at every context, and must never find one half destroyed. */
SCENARIO(last_release_races_with_other_references, .simulated = true, .stress = true,
         .environment = "SIM_DEVICES=2", .only = "bare auto") {
    pthread_t threads[] = {start_thread(cycle_second_device, NULL),
                           start_thread(cycle_second_device, NULL)};
    for (double end = seconds() + 2; seconds() < end;)
        OK(cu.MemFreeHost(pinned_block(4 * KIB)));
    stopping = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
    EQUAL(counter("stale_handles"), 0);
}

static void *retain_second_device(void *retained) {
    OK(cu.DevicePrimaryCtxRetain(retained, 1));
    return NULL;
}

SCENARIO(two_threads_bring_up_a_context_after_a_free, .simulated = true,
         .environment = "SIM_DEVICES=2") {
    CUcontext theirs, ours;
    void *source = memset(pinned_block(MIB), 0x11, MIB);
    CUdeviceptr block = device_block(MIB);
    OK(launch_fill(keep_busy(4 * BRIEFLY).stream, block, MIB, 0xdead));
    OK(cu.MemFree(block));
    block = device_block(MIB);
    pthread_t thread = start_thread(retain_second_device, &theirs);
    sleep_ms(BRIEFLY / 2);
    retain_second_device(&ours);
    OK(cu.CtxSetCurrent(ours));
    CUstream stream = new_stream();
    OK(cu.MemcpyHtoDAsync(block, source, MIB, stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.CtxSetCurrent(primary));
    OK(cu.CtxSynchronize());
    EQUAL(mismatches(NULL, block, MIB, 0x11111111), 0);
    OK(pthread_join(thread, NULL));
}

static void *destroy_context(void *context) {
    OK(cu.CtxDestroy(context));
    return NULL;
}

/* The current context, made for the purpose, is left waiting for a kernel in its destruction. */
static pthread_t begin_destroying(CUcontext other, busy_stream *busy) {
    load_kernels();
    *busy = keep_busy(10 * BRIEFLY);
    OK(cu.CtxSetCurrent(primary));
    pthread_t thread = start_thread(destroy_context, other);
    sleep_ms(BRIEFLY);
    return thread;
}

SCENARIO(malloc_needs_the_idle_memory_of_a_closing_context, .simulated = true, .own_process = true,
         .only = "bare auto native") {
    CUcontext other;
    busy_stream busy;
    OK(cu.CtxCreate(&other, 0, 0));
    size_t nearly_all = truly_free() - 256 * MIB;
    warm(POOLSHIM_DEVICE, GIB);
    pthread_t thread = begin_destroying(other, &busy);
    device_block(nearly_all);
    OK(pthread_join(thread, NULL));
}

SCENARIO(second_device_starts_while_a_context_closes, .simulated = true,
         .environment = "SIM_DEVICES=2", .only = "bare auto") {
    CUcontext other, second;
    busy_stream busy;
    OK(cu.CtxCreate(&other, 0, 0));
    pthread_t thread = begin_destroying(other, &busy);
    OK(cu.DevicePrimaryCtxRetain(&second, 1));
    CHECK(!has_finished(busy));
    OK(pthread_join(thread, NULL));
}

SCENARIO(flush_does_not_wait_for_another_devices_teardown, .simulated = true,
         .environment = "SIM_DEVICES=2", .only = "bare auto") {
    CUcontext other;
    CUdeviceptr block;
    busy_stream busy;
    size_t nearly_all = truly_free() - 256 * MIB;
    warm(POOLSHIM_DEVICE, GIB);
    OK(cu.CtxCreate(&other, 0, 1));
    pthread_t thread = begin_destroying(other, &busy);
    device_block(nearly_all);
    EQUAL(cu.MemAlloc(&block, GIB), CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(!has_finished(busy));
    OK(pthread_join(thread, NULL));
}

/* The shim takes each release for the last, and so closes the context under the malloc. */
static void *release_what_the_shim_never_saw_retained(void *unused) {
    for (CUcontext again; !stopping; usleep(50)) {
        OK(raw.DevicePrimaryCtxRetain(&again, 0));
        OK(cu.DevicePrimaryCtxRelease(0));
    }
    return unused;
}

SCENARIO(flush_reaches_a_context_that_is_closing, .simulated = true, .own_process = true,
         .stress = true, .only = "bare auto") {
    size_t nearly_all = truly_free() - 256 * MIB;
    pthread_t thread = start_thread(release_what_the_shim_never_saw_retained, NULL);
    for (double end = seconds() + 2; seconds() < end;) {
        warm(POOLSHIM_DEVICE, 800 * MIB);
        warm(POOLSHIM_DEVICE, nearly_all);
    }
    stopping = true;
    OK(pthread_join(thread, NULL));
}

static void *retry_until_there_is_room(void *unused) {
    CUdeviceptr block;
    OK(cu.CtxSetCurrent(primary));
    for (double end = seconds() + 1.5; cu.MemAlloc(&block, 2 * GIB) != CUDA_SUCCESS;)
        CHECK(seconds() < end);
    OK(cu.MemFree(block));
    return unused;
}

SCENARIO(threads_that_retry_do_not_starve_a_teardown, .simulated = true, .own_process = true,
         .only = "bare auto") {
    CUcontext other;
    pthread_t threads[16];
    OK(cu.CtxCreate(&other, 0, 0));
    device_block(MIB);
    device_block(truly_free() - GIB);
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(retry_until_there_is_room, NULL);
    sleep_ms(BRIEFLY);
    OK(cu.CtxDestroy(other));
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
}

static void *cycle_contexts_with_idle_memory(void *unused) {
    for (CUcontext other; !stopping;) {
        OK(cu.CtxCreate(&other, 0, 0));
        warm(POOLSHIM_DEVICE, GIB);
        usleep(300);
        OK(cu.CtxDestroy(other));
    }
    return unused;
}

SCENARIO(free_memory_counts_another_contexts_blocks_only_once, .simulated = true,
         .own_process = true, .stress = true, .only = "bare auto") {
    device_block(4 * GIB);
    size_t most = reported_free();
    pthread_t thread = start_thread(cycle_contexts_with_idle_memory, NULL);
    for (double end = seconds() + 2; seconds() < end;)
        COMPARE(reported_free(), <=, most);
    stopping = true;
    OK(pthread_join(thread, NULL));
}

/* A green context's streams work on the primary context's memory. */
SCENARIO(free_waits_for_a_green_context, .own_process = true) {
#if CUDA_VERSION >= 12050
    __typeof__(cuGreenCtxCreate) *create = dlsym(driver_library, "cuGreenCtxCreate");
    if (!create)
        skip("needs a driver with green contexts");
    __typeof__(cuDeviceGetDevResource) *whole = symbol(driver_library, "cuDeviceGetDevResource");
    __typeof__(cuDevResourceGenerateDesc) *describe =
        symbol(driver_library, "cuDevResourceGenerateDesc");
    __typeof__(cuCtxFromGreenCtx) *convert = symbol(driver_library, "cuCtxFromGreenCtx");
    CUdevResource processors;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext slice;
    OK(whole(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
    OK(describe(&description, &processors, 1));
    OK(create(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(convert(&slice, green));
    for (int i = 0; i < 8; i++) {
        poolshim_memory memory = i & 1 ? POOLSHIM_PINNED : POOLSHIM_DEVICE;
        OK(cu.CtxSetCurrent(i & 2 ? slice : primary));
        CUdeviceptr block = obtain(memory, MIB);
        OK(cu.CtxSetCurrent(i & 4 ? slice : primary));
        busy_stream busy = keep_busy(BRIEFLY);
        OK(launch_fill(busy.stream, block, MIB, 1));
        OK(release(memory, block));
        SAME(has_finished(busy));
        let_go(busy);
    }
#else
    skip("needs the headers of CUDA 12.5");
#endif
}
