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
