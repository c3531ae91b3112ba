/* Each driver call and each of the shim's host allocations fails in turn, in a process of its own.
 * The program may be refused memory, but nothing may crash, overlap, leak or be lost. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/preload/plugins/allocator.h"
#include "tests/preload/scenario.h"

static const size_t sizes[] = {1000, 1000, 4 * MIB, 40 * MIB, 96 * MIB};
enum { SLOTS = 2 * COUNT(sizes) };

static char occasion[96];

static void require(bool condition, const char *what) {
    const char *(*failed)(void) = symbol(driver_library, "sim_failed_function");
    if (!condition)
        fail(__FILE__, __LINE__, "%s %s: %s", occasion, failed(), what);
}

/* The simulated device's memory can be touched by the host, which adds no driver call. */
static void allocate_all(CUdeviceptr *blocks) {
    for (size_t i = 0; i < SLOTS; i++)
        if (allocate(i % 2, &blocks[i], sizes[i / 2]))
            blocks[i] = 0;
        else
            *(size_t *)pointer_to(blocks[i]) = i;
}

static void free_all(const CUdeviceptr *blocks) {
    for (size_t i = 0; i < SLOTS; i++) {
        require(!blocks[i] || *(size_t *)pointer_to(blocks[i]) == i, "two blocks overlap");
        CUresult status = i == 4 ? cu.MemFreeAsync(blocks[i], NULL) : release(i % 2, blocks[i]);
        require(!status || !release(i % 2, blocks[i]), "a refused free cannot be repeated");
    }
}

static void use_every_path(void) {
    CUdeviceptr blocks[SLOTS], block;
    CUipcMemHandle handle;
    size_t available, total;
    for (int round = 0; round < 3; round++) {
        poolshim_tag_push("round");
        allocate_all(blocks);
        poolshim_tag_pop();
        if (round == 1)
            cu.IpcGetMemHandle(&handle, blocks[0]);
        free_all(blocks);
        cu.MemGetInfo(&available, &total);
        if (round == 1)
            require(cu.MemAlloc(&block, 1024 * GIB), "an impossible request succeeded");
    }
}

static void require_nothing_is_left(void) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        warm(memory, 1000);
        require(stats(memory).live_count == 0, "a block is counted live");
    }
    poolshim_flush_device();
    poolshim_flush_pinned();
    OK(cu.CtxSynchronize());
    require(counter("device_blocks") + counter("pool_blocks") == 0, "a device block leaked");
    require(counter("pinned_blocks") == 1, "a pinned block leaked"); /* the helpers have one */
    require(counter("stale_handles") + counter("faults") == 0, "something was used after its end");
}

/* `attempt` sets *struck if its nth chance to fail came. Returns how many did. */
static uint64_t sweep(void (*attempt)(uint64_t nth, volatile bool *struck)) {
    volatile bool *struck =
        mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(struck != MAP_FAILED);
    for (uint64_t nth = 1;; nth++) {
        *struck = false;
        pid_t child = fork();
        if (!child) {
            alarm(10);
            start_cuda();
            attempt(nth, struck);
        }
        int status = exit_status_of(child);
        if (status > 1)
            fail(__FILE__, __LINE__, "failure %llu: status %d", (unsigned long long)nth, status);
        if (!*struck && !status)
            return nth - 1;
        CHECK(nth < 5000);
    }
}

static void fail_driver_call(uint64_t nth, volatile bool *struck, CUresult status) {
    snprintf(occasion, sizeof occasion, "error %d from call %llu,", status,
             (unsigned long long)nth);
    inject_failure("*", nth, status);
    use_every_path();
    inject_failure(NULL, 0, 0);
    *struck = counter("injected");
    require_nothing_is_left();
    _exit(EXIT_SUCCESS);
}

static void run_out_of_memory(uint64_t nth, volatile bool *struck) {
    fail_driver_call(nth, struck, CUDA_ERROR_OUT_OF_MEMORY);
}

static void fail_inexplicably(uint64_t nth, volatile bool *struck) {
    fail_driver_call(nth, struck, CUDA_ERROR_UNKNOWN);
}

#define SWEEP(id, ...)                                                   \
    SCENARIO(id, .starts_itself = true, .simulated = true, .slow = true, \
             .environment = "POOLSHIM_LOG=error POOLSHIM_JSON= POOLSHIM_REPORT=off", __VA_ARGS__)

SWEEP(each_driver_call_runs_out_of_memory, .only = "bare auto") {
    COMPARE(sweep(run_out_of_memory), >, 60);
}

SWEEP(each_driver_call_fails, .only = "auto native ordered") {
    COMPARE(sweep(fail_inexplicably), >, 60);
}

/* Still armed at exit, while the reports are written. */
static void refuse_host_memory(uint64_t nth, volatile bool *struck) {
    snprintf(occasion, sizeof occasion, "host allocation %llu refused", (unsigned long long)nth);
    ((__typeof__(&allocator_refuse))symbol(RTLD_DEFAULT, "allocator_refuse"))(nth, struck);
    use_every_path();
    require_nothing_is_left();
    exit(EXIT_SUCCESS);
}

SCENARIO(each_host_allocation_fails, .starts_itself = true, .simulated = true, .slow = true,
         .preload = "SHIM allocator", .only = "auto ordered") {
    COMPARE(sweep(refuse_host_memory), >, 5);
}

static void hit_both_caches(int times) {
    for (int i = 0; i < times; i++)
        warm(i % 2, 4 * MIB);
}

static void forbid_system_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0), /* where there is no vDSO */
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}))
        skip("seccomp is not available");
}

/* The first round learns the call sites, and lets the housekeeper fall asleep. */
static void *hit_under_watch(void *allocations) {
    __typeof__(&allocator_calls) calls = symbol(RTLD_DEFAULT, "allocator_calls");
    uint64_t before = 0;
    OK(cu.CtxSetCurrent(primary));
    for (volatile int round = 0; round < 2; round++) {
        before = calls();
        hit_both_caches(2000);
        if (!round) {
            sleep_ms(100);
            forbid_system_calls();
        }
    }
    *(uint64_t *)allocations = calls() - before;
    syscall(SYS_exit, 0);
    return NULL;
}

SCENARIO(hit_makes_no_allocation_or_system_call, .simulated = true, .preload = "SHIM allocator",
         .only = "auto native") {
    uint64_t allocations = 1;
    on_another_thread(hit_under_watch, &allocations);
    EQUAL(allocations, 0);
    EQUAL(stats(POOLSHIM_DEVICE).hits, 1999);
}

/* The plain free that a flush falls back on does not wait for pool memory. */
SCENARIO(flush_fails_over_while_a_freed_block_is_written, .simulated = true,
         .only = "auto ordered") {
    CUdeviceptr block = device_block(MIB);
    OK(launch_fill(keep_busy(2 * BRIEFLY).stream, block, MIB, 1));
    OK(cu.MemFree(block));
    inject_failure("cuMemFreeAsync", 1, CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cu.MemAlloc(&block, card_size() + GIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cu.CtxSynchronize());
}
