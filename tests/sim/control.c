/* Start-up, the lock, the counters and injected failures. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/sim/driver.h"

#define TALLY(name) \
    { #name, &tally.name }

configuration config;
tallies tally;

static const struct {
    const char *name;
    const uint64_t *value;
} named_tallies[] = {
    TALLY(device_blocks), TALLY(pool_blocks),   TALLY(pinned_blocks), TALLY(imported_blocks),
    TALLY(pools),         TALLY(streams),       TALLY(events),        TALLY(pending),
    TALLY(faults),        TALLY(stale_handles), TALLY(device_bytes),  TALLY(pinned_bytes),
};
enum { TALLY_COUNT = sizeof named_tallies / sizeof *named_tallies };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(call_count *) call_counts;
static _Atomic bool started, forked;

static struct {
    _Atomic bool armed;
    char function[64];
    uint64_t countdown, injected;
    CUresult status;
    const char *last;
} failure_plan = {.last = ""};

void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "simulated driver: %s failed\n", what);
    abort();
}

void *allocate(size_t size) {
    void *memory = calloc(1, size);
    require(memory, "calloc");
    return memory;
}

bool driver_lock(void) {
    return pthread_mutex_lock(&lock) == 0;
}

void driver_unlock(const bool *held) {
    (void)held;
    pthread_mutex_unlock(&lock);
}

static void plan_failure(const char *function, uint64_t nth, int status) {
    snprintf(failure_plan.function, sizeof failure_plan.function, "%s", function ? function : "");
    failure_plan.countdown = nth;
    failure_plan.status = (CUresult)status;
    failure_plan.armed = function != NULL;
}

void sim_fail(const char *function, uint64_t nth, int status) {
    LOCK();
    plan_failure(function, nth, status);
}

const char *sim_failed_function(void) {
    LOCK();
    return failure_plan.last;
}

static CUresult injected_failure(const char *function) {
    LOCK();
    bool matches = !strcmp(failure_plan.function, "*") || !strcmp(failure_plan.function, function);
    if (!failure_plan.armed || !matches)
        return CUDA_SUCCESS;
    if (failure_plan.countdown) {
        if (--failure_plan.countdown)
            return CUDA_SUCCESS;
        failure_plan.armed = false;
    }
    failure_plan.injected++;
    failure_plan.last = function;
    return failure_plan.status;
}

static void count_call(call_count *count) {
    if (atomic_fetch_add_explicit(&count->calls, 1, memory_order_relaxed))
        return;
    count->next = call_counts;
    while (!atomic_compare_exchange_weak(&call_counts, &count->next, count))
        continue;
}

CUresult begin_call(call_count *count) {
    count_call(count);
    if (!atomic_load_explicit(&started, memory_order_acquire) || PEEK(forked))
        return CUDA_ERROR_NOT_INITIALIZED;
    return PEEK(failure_plan.armed) ? injected_failure(count->function) : CUDA_SUCCESS;
}

static uint64_t calls_of(const char *function) {
    uint64_t calls = 0;
    for (call_count *count = call_counts; count; count = count->next)
        if (!function || !strcmp(function, count->function))
            calls += count->calls;
    return calls;
}

uint64_t sim_counter(const char *name) {
    if (!strncmp(name, "cu", 2))
        return calls_of(name);
    if (!strcmp(name, "calls"))
        return calls_of(NULL);
    LOCK();
    for (size_t i = 0; i < TALLY_COUNT; i++)
        if (!strcmp(name, named_tallies[i].name))
            return *named_tallies[i].value;
    require(!strcmp(name, "injected"), "finding that counter");
    return failure_plan.injected;
}

__attribute__((destructor)) static void write_counters(void) {
    const char *path = getenv("SIM_COUNTERS");
    FILE *file = path && started && !forked ? fopen(path, "we") : NULL;
    if (!file)
        return;
    fprintf(file, "calls %" PRIu64 "\n", calls_of(NULL));
    fprintf(file, "injected %" PRIu64 "\n", sim_counter("injected"));
    for (size_t i = 0; i < TALLY_COUNT; i++)
        fprintf(file, "%s %" PRIu64 "\n", named_tallies[i].name,
                sim_counter(named_tallies[i].name));
    for (call_count *count = call_counts; count; count = count->next)
        fprintf(file, "%s %" PRIu64 "\n", count->function, (uint64_t)count->calls);
    fclose(file);
}

static uint64_t number_from(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    if (!text || !*text)
        return otherwise;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    require(!*end, variable);
    return value;
}

static void read_failure_plan(void) {
    const char *text = getenv("SIM_FAIL");
    if (!text || !*text)
        return;
    char *function = strndup(text, strcspn(text, ":")), *end;
    require(function && text[strlen(function)], "SIM_FAIL");
    uint64_t nth = strtoull(text + strlen(function) + 1, &end, 10);
    require(*end == ':', "SIM_FAIL");
    plan_failure(function, nth, (int)strtol(end + 1, NULL, 10));
    free(function);
}

/* As with the real driver, a forked child can do nothing. Its calls fail before any locking. */
static void mark_forked(void) {
    forked = true;
    pthread_mutex_init(&lock, NULL);
}

static void start(void) {
    LOCK();
    config.device_count = (int)smaller(number_from("SIM_DEVICES", 1), MAX_DEVICES);
    config.device_memory = number_from("SIM_MEMORY_MIB", 8192) * MIB;
    config.pinned_memory = number_from("SIM_PINNED_MIB", 16384) * MIB;
    config.has_pools = number_from("SIM_POOLS", 1);
    read_failure_plan();
    pthread_atfork(NULL, NULL, mark_forked);
    started = config.device_count > 0;
}

CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    VALID(flags == 0);
    pthread_once(&once, start);
    if (!started)
        return CUDA_ERROR_NO_DEVICE;
    ENTER_UNLOCKED();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    VALID(version);
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}
