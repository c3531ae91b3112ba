/* Preloaded into a program built by nvcc, so that blame is tested on real stacks with no GPU.
 * The program's first CUDA call makes cudart open the driver. This reports the stack at that
 * moment as one call site, and ends the process. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report/output.h"
#include "report/publish.h"
#include "tests/reports/own_frames.h"

enum { DEPTH = 128 };

static bool is_in_once(void *address) {
    Dl_info info;
    return dladdr(address, &info) && strstr(info.dli_fname, "/libc.so");
}

/* An allocation does not pass through cudart's start-up, which ends at its pthread_once. */
static int past_start_up(void *const *addresses, int count) {
    int first = 1;
    for (int i = 1; i < count - 4; i++)
        if (is_in_once(addresses[i]))
            first = i + 1;
    return first;
}

static void report_this_stack(void) {
    static settings config;
    void *addresses[DEPTH];
    snapshot_frame frames[DEPTH];
    int count = backtrace(addresses, DEPTH), first = past_start_up(addresses, count);
    for (int i = first; i < count; i++)
        frames[i - first] = frame_of(addresses[i]);
    snapshot_account account = {.backing = "mempool", .calls = 1};
    snapshot_site site = {
        .frames = frames, .frame_count = (uint32_t)(count - first), .counters.calls = 1};
    snapshot taken = {.mode = "cache",
                      .is_final = true,
                      .accounts = &account,
                      .account_count = 1,
                      .sites = &site,
                      .site_count = 1};
    output_remember_directory();
    settings_parse(&config, environ, NULL, NULL);
    publish_report(&taken, &config, PUBLISH_AT_EXIT);
}

__attribute__((visibility("default"))) void *dlopen(const char *path, int flags) {
    if (path && strstr(path, "libcuda.so")) {
        report_this_stack();
        _exit(0);
    }
    return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}
