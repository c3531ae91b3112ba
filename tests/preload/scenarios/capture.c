/* During a capture the statuses are the driver's, and the shim's own calls do no harm. */
#include <stdatomic.h>

#include "tests/preload/scenario.h"

typedef enum { SAME_THREAD, OTHER_THREAD, RELAXED_THREAD, CALLER_COUNT } caller;
typedef enum { MALLOC, PITCH, FREE, PIN, UNPIN, FREE_NULL, FREE_ASYNC, INFO, CALL_COUNT } call;

typedef struct {
    call what;
    caller who;
    CUstream stream;
    CUdeviceptr blocks[2]; /* by poolshim_memory; 0 for none */
    CUresult status;
} attempt;

static CUresult free_slot(attempt *trial, poolshim_memory memory) {
    CUresult status = release(memory, trial->blocks[memory]);
    if (!status)
        trial->blocks[memory] = 0;
    return status;
}

static CUresult perform(attempt *trial) {
    size_t first, second;
    switch (trial->what) {
    case MALLOC:
        return allocate(POOLSHIM_DEVICE, &trial->blocks[POOLSHIM_DEVICE], 64 * KIB);
    case PITCH:
        return cu.MemAllocPitch(&trial->blocks[POOLSHIM_DEVICE], &first, KIB, 64, 4);
    case PIN:
        return allocate(POOLSHIM_PINNED, &trial->blocks[POOLSHIM_PINNED], 64 * KIB);
    case FREE:
        return free_slot(trial, POOLSHIM_DEVICE);
    case UNPIN:
        return free_slot(trial, POOLSHIM_PINNED);
    case FREE_NULL:
        return cu.MemFree(0);
    case FREE_ASYNC:
        return cu.MemFreeAsync(trial->blocks[POOLSHIM_DEVICE], trial->stream);
    default:
        return cu.MemGetInfo(&first, &second);
    }
}

static void *make_attempt(void *data) {
    attempt *trial = data;
    CUstreamCaptureMode wanted = trial->who == RELAXED_THREAD ? CU_STREAM_CAPTURE_MODE_RELAXED
                                                              : CU_STREAM_CAPTURE_MODE_GLOBAL;
    CUstreamCaptureMode mode = wanted;
    OK(cu.CtxSetCurrent(primary));
    OK(cu.ThreadExchangeStreamCaptureMode(&mode));
    trial->status = perform(trial);
    OK(cu.ThreadExchangeStreamCaptureMode(&mode));
    EQUAL(mode, wanted);
    return NULL;
}

static void launch_and_destroy(CUgraph graph, CUstream stream) {
    CUgraphExec executable;
    OK(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    OK(cu.GraphLaunch(executable, stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.GraphExecDestroy(executable));
    OK(cu.GraphDestroy(graph));
}

static void prepare(attempt *trial, bool is_warm) {
    poolshim_memory memory = trial->what == PIN || trial->what == UNPIN;
    if (is_warm)
        warm(memory, 64 * KIB);
    else
        (void)(memory == POOLSHIM_PINNED ? poolshim_flush_pinned() : poolshim_flush_device());
    if (trial->what == FREE || trial->what == UNPIN || trial->what == FREE_ASYNC)
        trial->blocks[memory] = obtain(memory, 64 * KIB);
}

static void describe_attempt(attempt trial, CUstreamCaptureMode mode, bool is_warm,
                             uint32_t *result) {
    CUgraph graph;
    prepare(&trial, is_warm);
    *result = 0;
    OK(cu.StreamBeginCapture(trial.stream, mode));
    OK(launch_fill(trial.stream, address_of(result), sizeof *result, 1));
    if (trial.who == OTHER_THREAD)
        on_another_thread(make_attempt, &trial);
    else
        make_attempt(&trial);
    CUresult ended = cu.StreamEndCapture(trial.stream, &graph);
    printf(" %d/%d", trial.status, ended);
    if (!ended)
        launch_and_destroy(graph, trial.stream);
    EQUAL(*result, !ended);
    OK(free_slot(&trial, POOLSHIM_DEVICE));
    OK(free_slot(&trial, POOLSHIM_PINNED));
}

SCENARIO(calls_during_each_capture_mode) {
    CUstream stream = new_stream();
    uint32_t *result = pinned_block(sizeof *result);
    for (CUstreamCaptureMode mode = 0; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode++)
        for (caller who = 0; who < CALLER_COUNT; who++)
            for (int is_warm = 0; is_warm < 2; is_warm++) {
                printf("mode %d caller %d warm %d:", mode, who, is_warm);
                for (call what = 0; what < CALL_COUNT; what++)
                    describe_attempt((attempt){.what = what, .who = who, .stream = stream}, mode,
                                     is_warm, result);
                putchar('\n');
            }
    OK(cu.MemFreeHost(result));
    OK(cu.StreamDestroy(stream));
}

static void check_caching_has_resumed(void) {
    warm(POOLSHIM_DEVICE, MIB);
    uint64_t hits = stats(POOLSHIM_DEVICE).hits;
    warm(POOLSHIM_DEVICE, MIB);
    if (is_caching())
        EQUAL(stats(POOLSHIM_DEVICE).hits, hits + 1);
}

static void *end_capture(void *stream) {
    CUgraph graph;
    OK(cu.CtxSetCurrent(primary));
    SAME(cu.StreamEndCapture(stream, &graph));
    return NULL;
}

SCENARIO(capture_ends_in_unusual_ways) {
    CUstream stream = new_stream();
    CUdeviceptr block;
    CUgraph graph;
    SAME(cu.StreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SAME(cu.StreamEndCapture(stream, &graph));
    check_caching_has_resumed();
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SAME(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    on_another_thread(end_capture, stream);
    check_caching_has_resumed();
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SAME(cu.StreamDestroy(stream));
    check_caching_has_resumed();
    OK(per_thread.StreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SAME(cu.MemAlloc(&block, MIB));
    SAME(cu.StreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    check_caching_has_resumed();
}

SCENARIO(two_captures_overlap) {
    CUstream first = new_stream(), second = new_stream();
    CUdeviceptr block = device_block(MIB);
    CUgraph graph;
    OK(cu.StreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cu.StreamBeginCapture(second, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cu.StreamEndCapture(first, &graph));
    OK(cu.GraphDestroy(graph));
    OK(cu.MemFree(block));
    OK(cu.StreamEndCapture(second, &graph));
    OK(cu.GraphDestroy(graph));
    check_caching_has_resumed();
    OK(cu.StreamDestroy(first));
    OK(cu.StreamDestroy(second));
}

SCENARIO(free_during_a_relaxed_capture_still_waits, .skip = "ordered") {
    CUstream stream = new_stream();
    CUgraph graph;
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CUdeviceptr block = obtain(memory, 4 * MIB);
        busy_stream busy = keep_busy(BRIEFLY);
        OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        OK(release(memory, block));
        CHECK(has_finished(busy));
        OK(cu.StreamEndCapture(stream, &graph));
        OK(cu.GraphDestroy(graph));
        let_go(busy);
    }
    OK(cu.StreamDestroy(stream));
}

static atomic_bool capturing_is_over;

static void *allocate_throughout(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    for (unsigned i = 0; !capturing_is_over; i++)
        warm(i % 8 == 0, 4 * KIB);
    return unused;
}

/* The danger is a capture that begins between the shim's check and its wait. */
SCENARIO(captures_race_with_frees, .stress = true) {
    CUstream stream = new_stream();
    CUdeviceptr block = device_block(KIB);
    pthread_t threads[] = {start_thread(allocate_throughout, NULL),
                           start_thread(allocate_throughout, NULL)};
    for (double end = seconds() + 0.3; seconds() < end;) {
        CUgraph graph;
        OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        OK(launch_fill(stream, block, KIB, 1));
        OK(cu.StreamEndCapture(stream, &graph));
        OK(cu.GraphDestroy(graph));
    }
    capturing_is_over = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
    OK(cu.MemFree(block));
    OK(cu.StreamDestroy(stream));
}

SCENARIO(memory_expires_during_a_capture, .stress = true,
         .environment = "POOLSHIM_IDLE_TIME=50ms POOLSHIM_PINNED_IDLE_TIME=50ms") {
    CUstream stream = new_stream();
    CUdeviceptr block = device_block(KIB);
    for (CUstreamCaptureMode mode = 0; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode += 2) {
        CUgraph graph;
        warm(POOLSHIM_DEVICE, 4 * MIB);
        warm(POOLSHIM_DEVICE, 96 * MIB);
        warm(POOLSHIM_PINNED, 4 * MIB);
        OK(cu.StreamBeginCapture(stream, mode));
        OK(launch_fill(stream, block, KIB, mode + 1));
        sleep_ms(250);
        OK(cu.StreamEndCapture(stream, &graph));
        launch_and_destroy(graph, stream);
        EQUAL(mismatches(stream, block, KIB, mode + 1), 0);
    }
    for (double end = seconds() + 5;
         stats(POOLSHIM_DEVICE).idle_bytes + stats(POOLSHIM_PINNED).idle_bytes; sleep_ms(10))
        CHECK(seconds() < end);
}
