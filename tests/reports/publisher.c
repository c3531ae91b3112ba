/* Stands in for the shim: builds a snapshot and publishes it, a step for each argument.
 *
 *   site=FILE:SYMBOL,...  add a site with this stack, innermost first, of 1 MiB in 4 calls
 *   tag=TEXT  id=HEX      the tag, and the modules' build id, for the sites that follow
 *   leak  bypass          the last site kept two blocks, one reclaimed; or went around the shim
 *   nothing               no accounts
 *   exit  periodic  request  oom  trace
 *   cd=FOLDER  rm=FILE  close  fork  pause
 *   small-stack           publish from a thread with the least stack allowed
 *   repeat=N              publish N times, printing the heap's size and the next descriptor
 *   starve=N              fail the Nth allocation from here on; exit with 3 if there was none */
#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/output.h"
#include "report/publish.h"
#include "tests/reports/own_frames.h"
#include "tests/reports/starve.h"

enum { SITE_MAX = 64, DEPTH_MAX = 32, BLOCK = 256 << 10, EXIT_NOT_STARVED = 3 };

static settings config;
static snapshot_frame frames[SITE_MAX][DEPTH_MAX];
static snapshot_site *sites;
static snapshot_account account = {.backing = "mempool", .capacity = 1 << 30};
static snapshot taken = {
    .mode = "cache", .elapsed_ns = 1500000000, .accounts = &account, .account_count = 1};
static const char *tag, *build_id = "";

static snapshot_frame frame_named(char *text) {
    char *symbol = strrchr(text, ':');
    *symbol++ = '\0';
    void *library = dlopen(text, RTLD_NOW);
    const char *address = library ? dlsym(library, symbol) : NULL;
    if (!address)
        abort();
    snapshot_frame frame = frame_of(address + 1);
    snapshot_module *module = (snapshot_module *)frame.module;
    module->build_id_size = (uint8_t)(strlen(build_id) / 2);
    for (size_t i = 0; i < module->build_id_size; i++)
        module->build_id[i] =
            (uint8_t)strtoul((char[]){build_id[2 * i], build_id[2 * i + 1], 0}, NULL, 16);
    return frame;
}

static void add_site(char *stack) {
    size_t index = taken.site_count++;
    sites[index] = (snapshot_site){.id = (uint32_t)index,
                                   .tag = tag,
                                   .frames = frames[index],
                                   .counters = {.calls = 4,
                                                .hits = 3,
                                                .frees = 4,
                                                .bytes = 4 * BLOCK,
                                                .min_size = BLOCK,
                                                .max_size = BLOCK,
                                                .peak_live_bytes = 2 * BLOCK,
                                                .full_price_calls = 1,
                                                .full_price_ns = 70000}};
    for (char *frame; (frame = strsep(&stack, ",")) && *frame;)
        frames[index][sites[index].frame_count++] = frame_named(frame);
    account.calls += 4;
    account.peak_live_bytes = 3 * BLOCK;
}

static void leak(snapshot_counters *counters) {
    counters->live_bytes = counters->reclaimed_bytes = BLOCK;
    counters->live_blocks = counters->reclaimed_blocks = 1;
}

static void *publish_at_exit(void *unused) {
    taken.is_final = true;
    publish_report(&taken, &config, PUBLISH_AT_EXIT);
    return unused;
}

static void publish_from_small_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    if (pthread_create(&thread, &attributes, publish_at_exit, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
}

static void repeat(long count) {
    for (long i = 0; i < count; i++)
        publish_report(&taken, &config, PUBLISH_PERIODIC);
    int next = dup(STDIN_FILENO);
    close(next);
    dprintf(STDOUT_FILENO, "%zu %d\n", mallinfo2().uordblks, next);
}

static void write_trace(void) {
    int descriptor = output_create("POOLSHIM_TRACE", config.trace_path);
    if (descriptor >= 0)
        dprintf(descriptor, "%ld\n", (long)getpid());
}

static void wait_for_a_line(void) {
    char byte = '\n';
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

/* The child takes the remaining steps first, then the parent. */
static void fork_and_wait(void) {
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
}

static void close_and_reuse_descriptors(void) {
    for (int descriptor = 3; descriptor < 16; descriptor++)
        dup2(STDOUT_FILENO, descriptor);
}

static bool step_with_value(const char *name, char *value) {
    if (!strcmp(name, "site"))
        add_site(value);
    else if (!strcmp(name, "tag"))
        tag = value;
    else if (!strcmp(name, "id"))
        build_id = value;
    else if (!strcmp(name, "repeat"))
        repeat(strtol(value, NULL, 10));
    else if (!strcmp(name, "starve"))
        starve_after(strtol(value, NULL, 10));
    else
        return (!strcmp(name, "cd") && chdir(value) == 0) ||
               (!strcmp(name, "rm") && unlink(value) == 0);
    return true;
}

static bool step(const char *name) {
    if (!strcmp(name, "exit"))
        publish_at_exit(NULL);
    else if (!strcmp(name, "periodic") || !strcmp(name, "request"))
        publish_report(&taken, &config, *name == 'p' ? PUBLISH_PERIODIC : PUBLISH_ON_REQUEST);
    else if (!strcmp(name, "oom"))
        publish_out_of_memory(&taken, KIND_DEVICE, 0, UINT64_C(3) << 30, 0);
    else if (!strcmp(name, "leak"))
        leak(&sites[taken.site_count - 1].counters);
    else if (!strcmp(name, "bypass"))
        taken.cross_check = (snapshot_cross_check){true, 1, 5, &sites[--taken.site_count], 1};
    else if (!strcmp(name, "nothing"))
        taken.account_count = 0;
    else if (!strcmp(name, "trace"))
        write_trace();
    else if (!strcmp(name, "small-stack"))
        publish_from_small_stack();
    else if (!strcmp(name, "close"))
        close_and_reuse_descriptors();
    else if (!strcmp(name, "fork"))
        fork_and_wait();
    else if (!strcmp(name, "pause"))
        wait_for_a_line();
    else
        return false;
    return true;
}

int main(int argc, char **argv) {
    taken.sites = sites = calloc(SITE_MAX, sizeof *sites);
    output_remember_directory();
    settings_parse(&config, environ, NULL, NULL);
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *name = strsep(&value, "=");
        if (!(value ? step_with_value(name, value) : step(name)))
            abort();
    }
    return starve_is_pending() ? EXIT_NOT_STARVED : EXIT_SUCCESS;
}
