/* scenarios --list | --probe | NAME...: the scenarios' registry and their link to run.py. */
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/preload/scenario.h"
#include "tests/sim/sim.h"

enum { EXIT_SKIPPED = 77 };

static scenario *scenarios;
static const scenario *running;
static poolshim_stats baseline[2];

void scenario_register(scenario *described) {
    scenario **end = &scenarios;
    while (*end)
        end = &(*end)->next;
    *end = described;
}

void fail(const char *file, int line, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dprintf(STDOUT_FILENO, "! %s:%d: %s\n", strrchr(file, '/') + 1, line, message);
    _exit(EXIT_FAILURE);
}

void skip(const char *reason) {
    printf("? %s\n", reason);
    _exit(EXIT_SKIPPED);
}

void declare_passed(void) {
    if (!running->is_child)
        puts("> passed");
}

static bool variable_is(const char *name, const char *value) {
    const char *found = getenv(name);
    return found && !strcmp(found, value);
}

bool is_variant(const char *name) {
    return variable_is("SCENARIO_VARIANT", name);
}

bool is_preloaded(void) {
    return !is_variant("bare");
}

bool is_caching(void) {
    return is_preloaded() && !is_variant("observe");
}

bool is_simulated(void) {
    return variable_is("SCENARIO_DRIVER", "sim");
}

void *symbol(void *library, const char *name) {
    void *found = dlsym(library, name);
    if (!found)
        fail(__FILE__, __LINE__, "no symbol %s", name);
    return found;
}

uint64_t counter(const char *name) {
    return ((__typeof__(&sim_counter))symbol(driver_library, "sim_counter"))(name);
}

void inject_failure(const char *function, uint64_t nth, CUresult status) {
    ((__typeof__(&sim_fail))symbol(driver_library, "sim_fail"))(function, nth, (int)status);
}

void *open_plugin(const char *name, int flags) {
    char program[PATH_MAX] = "", path[PATH_MAX];
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(path, sizeof path, "%s/plugins/%s", dirname(program), name);
    void *library = dlopen(path, RTLD_NOW | flags);
    if (!library)
        fail(__FILE__, __LINE__, "%s", dlerror());
    return library;
}

poolshim_stats stats(poolshim_memory memory) {
    poolshim_stats now = {0};
    EQUAL(poolshim_get_stats(memory, &now, sizeof now),
          is_preloaded() ? POOLSHIM_OK : POOLSHIM_NOT_LOADED);
    now.calls -= baseline[memory].calls;
    now.hits -= baseline[memory].hits;
    now.allocated_bytes -= baseline[memory].allocated_bytes;
    return now;
}

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sleep_ms(unsigned milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

uint64_t random_below(uint64_t *state, uint64_t limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 24) % limit;
}

uint64_t random_size(uint64_t *state, uint64_t least, uint64_t most) {
    uint64_t octave = least << random_below(state, (uint64_t)__builtin_ctzll(most / least));
    return (octave + random_below(state, octave)) / 4 * 4;
}

pthread_t start_thread(void *(*body)(void *), void *data) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, data));
    return thread;
}

void on_another_thread(void *(*body)(void *), void *data) {
    OK(pthread_join(start_thread(body, data), NULL));
}

int exit_status_of(pid_t child) {
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool shares_process(const scenario *chosen) {
    return !chosen->own_process && !chosen->environment && !chosen->starts_itself &&
           !chosen->preload && !chosen->is_child;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static void list(void) {
    for (const scenario *each = scenarios; each; each = each->next)
        if (!each->is_child)
            printf("%s|%s|%s|%s|%s|%s %s%s%s%s%s\n", each->name, or_empty(each->environment),
                   or_empty(each->preload), or_empty(each->only), or_empty(each->skip),
                   strrchr(each->file, '/') + 1, shares_process(each) ? "shares " : "",
                   each->whole_card ? "whole_card " : "", each->simulated ? "simulated " : "",
                   each->slow ? "slow " : "", each->stress ? "stress" : "");
}

static int probe(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CUresult (*initialise)(unsigned) = library ? dlsym(library, "cuInit") : NULL;
    return initialise && initialise(0) == CUDA_SUCCESS ? EXIT_SUCCESS : EXIT_SKIPPED;
}

static void start_from_a_cold_cache(void) {
    poolshim_flush_device();
    poolshim_flush_pinned();
    poolshim_reset_peak();
    memset(baseline, 0, sizeof baseline);
    for (poolshim_memory memory = POOLSHIM_DEVICE; memory <= POOLSHIM_PINNED; memory++)
        baseline[memory] = stats(memory);
}

static void check_nothing_is_left(void) {
    OK(cu.CtxSynchronize());
    EQUAL(stats(POOLSHIM_DEVICE).live_count, 0);
    EQUAL(stats(POOLSHIM_PINNED).live_count, 0);
    if (is_simulated())
        EQUAL(counter("faults"), 0);
}

static void run(const char *name) {
    for (running = scenarios; running && strcmp(running->name, name) != 0;)
        running = running->next;
    CHECK(running);
    if (!running->is_child)
        printf("> begin %s\n", name);
    if (!running->starts_itself && !primary)
        start_cuda();
    if (shares_process(running))
        start_from_a_cold_cache();
    running->run();
    if (shares_process(running))
        check_nothing_is_left();
    if (is_simulated() && driver_library)
        EQUAL(counter("stale_handles"), 0);
    declare_passed();
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && !strcmp(argv[1], "--probe"))
        return probe();
    if (argc == 2 && !strcmp(argv[1], "--list"))
        list();
    else
        for (int i = 1; i < argc; i++)
            run(argv[i]);
    return EXIT_SUCCESS;
}
