/* fork, exec and the ways in which a process ends. */
#include <signal.h>
#include <stdatomic.h>

#include "tests/preload/scenario.h"

enum { CHOSEN_STATUS = 7 };

static atomic_bool stopping;
static atomic_uint pairs;

/* Errors are ignored: the driver may be shutting down. */
static void *allocate_until_stopped(void *unused) {
    cu.CtxSetCurrent(primary);
    for (CUdeviceptr block; !stopping; pairs++) {
        poolshim_memory memory = pairs % 16 == 0;
        if (!allocate(memory, &block, 64 * KIB))
            release(memory, block);
    }
    return unused;
}

static pthread_t start_allocating(void) {
    unsigned before = pairs;
    pthread_t thread = start_thread(allocate_until_stopped, NULL);
    while (pairs < before + 20)
        sleep_ms(1);
    return thread;
}

static void try_the_parents_cache(CUdeviceptr inherited) {
    CUdeviceptr block;
    alarm(10);
    EQUAL(allocate(POOLSHIM_DEVICE, &block, 64 * KIB), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(allocate(POOLSHIM_PINNED, &block, 64 * KIB), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cu.MemFree(inherited), CUDA_ERROR_NOT_INITIALIZED);
    exit(CHOSEN_STATUS);
}

SCENARIO(fork_while_another_thread_allocates, .own_process = true) {
    CUdeviceptr block = device_block(MIB);
    OK(launch_fill(NULL, block, MIB, 5));
    pthread_t thread = start_allocating();
    for (int i = 0; i < (is_simulated() ? 30 : 3); i++) {
        pid_t child = fork();
        if (!child)
            try_the_parents_cache(block);
        EQUAL(exit_status_of(child), CHOSEN_STATUS);
    }
    stopping = true;
    OK(pthread_join(thread, NULL));
    EQUAL(mismatches(NULL, block, MIB, 5), 0);
    EXPECT("reports 1");
}

SCENARIO(fork_before_cuda, .starts_itself = true, .simulated = true) {
    fetch_driver_calls();
    pid_t child = fork();
    start_cuda();
    warm(POOLSHIM_DEVICE, MIB);
    warm(POOLSHIM_DEVICE, MIB);
    EQUAL(stats(POOLSHIM_DEVICE).hits, is_preloaded());
    if (!child)
        exit(CHOSEN_STATUS);
    EQUAL(exit_status_of(child), CHOSEN_STATUS);
    EXPECT("reports 2");
}

SCENARIO(after_exec, .is_child = true) {
    warm(POOLSHIM_DEVICE, MIB);
    EQUAL(stats(POOLSHIM_DEVICE).calls, is_preloaded());
    exit(CHOSEN_STATUS);
}

SCENARIO(exec_starts_afresh, .own_process = true, .simulated = true) {
    start_allocating();
    EXPECT("status %d", CHOSEN_STATUS);
    EXPECT("reports 1");
    declare_passed();
    CHECK(execl("/proc/self/exe", "scenarios", "after_exec", (char *)NULL) == 0);
}

static CUdeviceptr freed_by_handler[2], freed_by_destructor[2];

static void free_pair(const CUdeviceptr *blocks) {
    for (poolshim_memory memory = 0; memory < 2 && blocks[memory]; memory++) {
        CUresult status = release(memory, blocks[memory]);
        CHECK(status == CUDA_SUCCESS || status == CUDA_ERROR_DEINITIALIZED);
    }
}

static void exit_handler(void) {
    free_pair(freed_by_handler);
}

__attribute__((destructor)) static void static_destructor(void) {
    free_pair(freed_by_destructor);
}

static void leave_work_for_the_exit(int status, int reports) {
    OK(atexit(exit_handler));
    start_cuda();
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        freed_by_handler[memory] = obtain(memory, MIB);
        freed_by_destructor[memory] = obtain(memory, MIB);
        warm(memory, MIB);
    }
    EXPECT("status %d", status);
    EXPECT("reports %d", reports);
    declare_passed();
}

SCENARIO(exit_with_handlers_and_destructors, .starts_itself = true) {
    leave_work_for_the_exit(CHOSEN_STATUS, 1);
    if (is_simulated())
        EXPECT("sites : live_bytes=0");
    exit(CHOSEN_STATUS);
}

SCENARIO(exit_with_threads_running, .starts_itself = true, .stress = true) {
    leave_work_for_the_exit(CHOSEN_STATUS, 1);
    pthread_detach(start_allocating());
    pthread_detach(start_allocating());
    exit(CHOSEN_STATUS);
}

static void *exit_from_here(void *unused) {
    (void)unused;
    exit(CHOSEN_STATUS);
}

SCENARIO(exit_from_another_thread, .starts_itself = true, .simulated = true) {
    leave_work_for_the_exit(CHOSEN_STATUS, 1);
    on_another_thread(exit_from_here, NULL);
}

SCENARIO(exit_without_handlers, .starts_itself = true, .simulated = true) {
    leave_work_for_the_exit(CHOSEN_STATUS, 0);
    _exit(CHOSEN_STATUS);
}

SCENARIO(exit_after_closing_the_driver, .starts_itself = true, .simulated = true) {
    leave_work_for_the_exit(CHOSEN_STATUS, 1);
    OK(dlclose(driver_library));
    exit(CHOSEN_STATUS);
}

SCENARIO(exit_with_stderr_a_broken_pipe, .starts_itself = true, .simulated = true) {
    int ends[2];
    leave_work_for_the_exit(CHOSEN_STATUS, 0);
    OK(pipe(ends));
    OK(close(ends[0]));
    EQUAL(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    exit(CHOSEN_STATUS);
}

/* A thread of the shim's that took the signal would be killed by it, with the process. */
SCENARIO(signals_go_to_the_programs_threads, .own_process = true, .simulated = true) {
    sigset_t wanted;
    int received;
    warm(POOLSHIM_DEVICE, MIB);
    sleep_ms(20);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    OK(pthread_sigmask(SIG_BLOCK, &wanted, NULL));
    OK(kill(getpid(), SIGUSR1));
    sleep_ms(20);
    OK(sigwait(&wanted, &received));
    EQUAL(received, SIGUSR1);
}
