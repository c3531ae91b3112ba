/* One thread is inside a long wait, or the shim's own thread is at work, while the program does
 * something else. Nothing may hang, wait needlessly, fail spuriously or break a capture. */
#include <alloca.h>
#include <stdatomic.h>

#include "tests/preload/scenario.h"

/* A capture waits a second for frees that are under way, and then goes ahead. */
enum { PAST_THE_COURTESY = 1300, TIME_TO_GET_STUCK = 50 };

typedef struct {
    poolshim_memory memory;
    CUdeviceptr block;
    pthread_t thread;
} background_free;

static atomic_bool stopping;

static void *free_in_background(void *data) {
    const background_free *job = data;
    OK(cu.CtxSetCurrent(primary));
    OK(release(job->memory, job->block));
    return NULL;
}

static void begin_free(background_free *job) {
    job->thread = start_thread(free_in_background, job);
    sleep_ms(TIME_TO_GET_STUCK);
}

static void check_release_while_a_free_waits(bool retains_first) {
    CUcontext again;
    background_free job = {.block = device_block(MIB)};
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    begin_free(&job);
    if (retains_first)
        OK(cu.DevicePrimaryCtxRetain(&again, 0));
    OK(cu.DevicePrimaryCtxRelease(0));
    CHECK(!has_finished(busy));
    let_go(busy);
    OK(pthread_join(job.thread, NULL));
}

SCENARIO(retain_and_release_while_a_free_waits, .skip = "bare observe") {
    check_release_while_a_free_waits(true);
}

/* Unlike the reset that cudart calls, this one leaves the references standing. */
SCENARIO(release_after_a_reset_while_a_free_waits, .own_process = true, .skip = "bare observe") {
    CUresult (*reset)(CUdevice) = symbol(driver_library, "cuDevicePrimaryCtxReset_v2");
    OK(reset(0));
    start_cuda();
    check_release_while_a_free_waits(false);
}

static void *retain_and_release(void *unused) {
    for (CUcontext again; !stopping; usleep(50)) {
        OK(cu.DevicePrimaryCtxRetain(&again, 0));
        OK(cu.DevicePrimaryCtxRelease(0));
    }
    return unused;
}

SCENARIO(flush_while_another_thread_releases_the_context, .whole_card = true, .stress = true) {
    size_t nearly_all = truly_free() - 256 * MIB;
    pthread_t thread = start_thread(retain_and_release, NULL);
    for (double end = seconds() + 0.4; seconds() < end;) {
        CUdeviceptr blocks[8];
        for (size_t i = 0; i < COUNT(blocks); i++)
            blocks[i] = device_block(100 * MIB);
        for (size_t i = 0; i < COUNT(blocks); i++)
            OK(cu.MemFree(blocks[i]));
        warm(POOLSHIM_DEVICE, nearly_all);
    }
    stopping = true;
    OK(pthread_join(thread, NULL));
    stopping = false;
}

/* Some kernel is launched when the housekeeper has released some of the blocks, but not all. */
SCENARIO(malloc_while_pinned_blocks_expire, .simulated = true, .skip = "bare observe",
         .environment = "POOLSHIM_PINNED_IDLE_TIME=300ms") {
    static CUdeviceptr blocks[20000];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = obtain(POOLSHIM_PINNED, 4 * KIB);
    for (size_t i = 0; i < COUNT(blocks); i++)
        OK(release(POOLSHIM_PINNED, blocks[i]));
    for (double end = seconds() + 1; seconds() < end; sleep_ms(3)) {
        busy_stream busy = keep_busy(UNTIL_LET_GO);
        sleep_ms(1);
        device_block(4 * KIB);
        CHECK(!has_finished(busy));
        let_go(busy);
    }
    for (double end = seconds() + 10; counter("pinned_blocks") > 1; sleep_ms(10))
        CHECK(seconds() < end);
}

/* The free's wait ends with a second kernel running, and evicted pinned blocks still to release. */
static void check_malloc_beside_a_pinned_release(size_t size) {
    void *idle[6];
    for (size_t i = 0; i < COUNT(idle); i++)
        idle[i] = pinned_block(64 * MIB);
    for (size_t i = 0; i < COUNT(idle); i++)
        OK(cu.MemFreeHost(idle[i]));
    background_free job = {.block = device_block(MIB)};
    busy_stream first = keep_busy(UNTIL_LET_GO);
    pinned_block(380 * MIB);
    begin_free(&job);
    busy_stream second = keep_busy(UNTIL_LET_GO);
    open_gate(first);
    sleep_ms(TIME_TO_GET_STUCK);
    device_block(size);
    CHECK(!has_finished(second));
    let_go(second);
    let_go(first);
    OK(pthread_join(job.thread, NULL));
}

SCENARIO(malloc_while_a_free_releases_pinned_blocks, .simulated = true, .own_process = true) {
    check_malloc_beside_a_pinned_release(3 * MIB);
}

SCENARIO(device_flush_while_a_free_releases_pinned_blocks, .simulated = true, .own_process = true,
         .only = "bare auto native") {
    device_block(truly_free() - GIB);
    warm(POOLSHIM_DEVICE, 500 * MIB);
    check_malloc_beside_a_pinned_release(800 * MIB);
}

static void check_capture_outlasts_free(background_free job, CUcontext capturing_in,
                                        CUstreamCaptureMode mode) {
    CUgraph graph;
    OK(cu.CtxSetCurrent(capturing_in));
    CUstream stream = new_stream();
    OK(cu.CtxSetCurrent(primary));
    keep_busy(PAST_THE_COURTESY);
    begin_free(&job);
    OK(cu.CtxSetCurrent(capturing_in));
    OK(cu.StreamBeginCapture(stream, mode));
    OK(pthread_join(job.thread, NULL));
    OK(cu.StreamEndCapture(stream, &graph));
}

SCENARIO(capture_begins_while_an_exported_block_is_freed, .own_process = true,
         .only = "bare auto") {
    background_free job = {.block = device_block(100 * MIB)};
    CUipcMemHandle handle;
    OK(cu.IpcGetMemHandle(&handle, job.block));
    check_capture_outlasts_free(job, primary, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

SCENARIO(capture_begins_on_another_device_while_a_free_waits, .simulated = true,
         .environment = "SIM_DEVICES=2", .only = "bare auto") {
    background_free job = {.memory = POOLSHIM_PINNED, .block = obtain(POOLSHIM_PINNED, MIB)};
    CUcontext other;
    OK(cu.DevicePrimaryCtxRetain(&other, 1));
    check_capture_outlasts_free(job, other, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static pthread_mutex_t programs_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool mutex_is_held;

static void take_mutex(void) {
    OK(pthread_mutex_lock(&programs_mutex));
}

static void drop_mutex(void) {
    OK(pthread_mutex_unlock(&programs_mutex));
}

static void *allocate_under_the_mutex(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    take_mutex();
    mutex_is_held = true;
    sleep_ms(2 * TIME_TO_GET_STUCK);
    device_block(MIB);
    drop_mutex();
    return unused;
}

/* The program's handler is the older, so it runs after any of the shim's. */
SCENARIO(fork_handler_waits_for_a_thread_that_allocates, .starts_itself = true, .simulated = true) {
    OK(pthread_atfork(take_mutex, drop_mutex, drop_mutex));
    start_cuda();
    pthread_t thread = start_thread(allocate_under_the_mutex, NULL);
    while (!mutex_is_held)
        sleep_ms(1);
    pid_t child = fork();
    if (!child)
        _exit(0);
    EQUAL(exit_status_of(child), 0);
    OK(pthread_join(thread, NULL));
}

static __attribute__((noinline)) void allocate_beneath(size_t padding) {
    volatile char *room = alloca(padding);
    room[0] = 1;
    warm(POOLSHIM_DEVICE, MIB);
    room[0] = 2;
}

static void *keep_the_unwinder_busy(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    for (size_t i = 0; !stopping; i++)
        allocate_beneath(16 + 16 * (i % 200));
    return unused;
}

/* Unwinding takes a lock of the loader's, which a child would inherit held. */
SCENARIO(forked_child_can_load_libraries, .own_process = true, .simulated = true,
         .only = "bare auto") {
    pthread_t thread = start_thread(keep_the_unwinder_busy, NULL);
    sleep_ms(TIME_TO_GET_STUCK);
    for (int i = 0; i < 200; i++) {
        pid_t child = fork();
        if (!child) {
            alarm(5);
            open_plugin("asker.so", RTLD_LOCAL);
            _exit(0);
        }
        EQUAL(exit_status_of(child), 0);
    }
    stopping = true;
    OK(pthread_join(thread, NULL));
}

/* The loader's lock is held for as long as the constructor waits. */
SCENARIO(constructor_waits_for_a_thread_that_allocates, .own_process = true, .simulated = true) {
    EQUAL(*(int *)symbol(open_plugin("threaded_constructor.so", RTLD_LOCAL), "constructor_status"),
          CUDA_SUCCESS);
}
