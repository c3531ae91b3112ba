#include "shim/runtime.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "report/output.h"
#include "shim/cache/book.h"
#include "shim/clock.h"
#include "shim/housekeeper.h"
#include "shim/intercept/hook.h"
#include "shim/intercept/loader.h"
#include "shim/lock.h"
#include "shim/mappings.h"
#include "shim/profile/cupti.h"
#include "shim/profile/nvtx.h"
#include "shim/profile/reporting.h"
#include "shim/profile/unwind.h"
#include "shim/sharing/bridge.h"

_Thread_local thread_state this_thread __attribute__((tls_model("initial-exec")));
_Atomic runtime_phase runtime_current_phase;
settings config;
uint64_t runtime_start_time;

static pthread_once_t configured = PTHREAD_ONCE_INIT;
static atomic_bool cuda_was_initialised;
static bool is_forked_child;

static char *const *trusted_environment(void) {
    return getauxval(AT_SECURE) ? NULL : environ;
}

static bool environment_has(const char *prefix) {
    for (char *const *entry = trusted_environment(); entry && *entry; entry++)
        if (!strncmp(*entry, prefix, strlen(prefix)))
            return true;
    return false;
}

static void stay_quiet(const char *line, void *data) {
    (void)line, (void)data;
}

static void complain(const char *line, void *data) {
    (void)data;
    notice(LOG_ERROR, "%s", line);
}

/* CUDA does not survive a fork, and what has been counted is the parent's to report. The state lock
 * is not taken beforehand: the program's own handlers may wait for a thread that needs it. */
static void after_fork_in_child(void) {
    is_forked_child = true;
    loader_reset_after_fork();
    if (!try_lock_state() || books || atomic_load(&cuda_was_initialised)) {
        atomic_store(&runtime_current_phase, RUNTIME_OFF);
        trace_abandon();
        bridge_abandon();
    }
    unlock_state();
}

/* Makes no loader call, so a thread in a library constructor can safely wait for it. */
static void configure(void) {
    if (settings_parse(&config, trusted_environment(), stay_quiet, NULL)) {
        notice_set_level(config.log);
        settings_parse(&config, trusted_environment(), complain, NULL);
    }
    notice_set_level(config.log);
    runtime_start_time = clock_precise();
    if (config.mode == MODE_CACHE && environment_has("NV_SANITIZER_INJECTION_")) {
        config.mode = MODE_OBSERVE;
        notice(LOG_WARN, "running under Compute Sanitizer: the cache is off, so that it sees every "
                         "allocation at its true size");
    }
    if (config.mode == MODE_OFF)
        atomic_store(&runtime_current_phase, RUNTIME_OFF);
}

bool runtime_configure(void) {
    pthread_once(&configured, configure);
    return atomic_load(&runtime_current_phase) != RUNTIME_OFF;
}

bool runtime_start(void) {
    runtime_phase dormant = RUNTIME_DORMANT;
    if (!runtime_configure())
        return false;
    bool usable = driver_provides((void *)driver.cuCtxGetId);
    if (atomic_compare_exchange_strong(&runtime_current_phase, &dormant,
                                       usable ? RUNTIME_ACTIVE : RUNTIME_OFF) &&
        !usable)
        notice(LOG_WARN, "off: this driver is older than CUDA 12.0");
    return runtime_is_active();
}

HOOK(cuInit, (unsigned flags)) {
    ENTER(cuInit, (flags));
    CUresult status = driver.cuInit(flags);
    /* Now, since a thread that allocates may be one that a library's constructor waits for. */
    if (status == CUDA_SUCCESS && !atomic_exchange(&cuda_was_initialised, true)) {
        unwind_prepare();
        cupti_start();
    }
    return status;
}

static void *run_thread(void *body) {
    this_thread.inside = true;
    ((void (*)(void))body)();
    return NULL;
}

bool runtime_spawn(const char *name, void (*body)(void)) {
    sigset_t all, previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, NULL, run_thread, (void *)body);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        return false;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return true;
}

static bool has_something_to_report(void) {
    if (atomic_load(&runtime_current_phase) == RUNTIME_OFF)
        return false;
    /* The last test is for a program that reached the driver by a route that the shim cannot see.
     */
    bool cuda_ran = atomic_load(&cuda_was_initialised) || housekeeper_has_started() ||
                    (!is_forked_child && driver_is_in_process() && maps_file_under("/dev/nvidia"));
    return cuda_ran && runtime_configure();
}

static void report_at_exit(int status, void *data) {
    (void)status, (void)data;
    if (!has_something_to_report())
        return;
    housekeeper_stop();
    reporting_finish();
}

/* The last moment at which opening a library does not run finished libraries' constructors again.
 */
__attribute__((destructor)) static void prepare_for_exit(void) {
    if (has_something_to_report())
        reporting_prepare();
}

/* A handler registered this early runs after the program's own and after every library's
 * destructor, so the frees that those make are in the report. */
__attribute__((constructor)) static void load(void) {
    output_remember_directory();
    on_exit(report_at_exit, NULL);
    if (pthread_atfork(loader_pause_for_fork, loader_resume_after_fork, after_fork_in_child))
        atomic_store(&runtime_current_phase, RUNTIME_OFF);
    if (environment_has("POOLSHIM_CUPTI=")) {
        static settings early;
        settings_parse(&early, trusted_environment(), stay_quiet, NULL);
        if (early.cupti && early.mode != MODE_OFF)
            nvtx_attract();
    }
}
