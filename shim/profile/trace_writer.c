#include "shim/profile/trace_writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "report/output.h"
#include "shim/lock.h"

/* A thread that leaves a hook with the queue half full writes it, or waits for whoever does. */
enum { QUEUE_EVENTS = 8192, TEXT_BYTES = 64 * 1024 };

atomic_bool trace_is_due;

/* Under the state lock. */
static trace_event queues[2][QUEUE_EVENTS];
static unsigned filling;
static size_t queued, dropped, due_at = QUEUE_EVENTS / 2;

static pthread_mutex_t trace_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static int descriptor = -1;
static struct stat identity;

static uint64_t thread_id(void) {
    static _Thread_local __attribute__((tls_model("initial-exec"))) pid_t id;
    if (!id)
        id = (pid_t)syscall(SYS_gettid);
    return (uint64_t)id;
}

void trace_append(trace_event event) {
    event.thread = thread_id();
    if (queued < QUEUE_EVENTS)
        queues[filling][queued++] = event;
    else
        dropped++;
    if (queued >= due_at)
        atomic_store_explicit(&trace_is_due, true, memory_order_relaxed);
}

/* The program may have closed the descriptor and opened a file of its own. */
static bool is_still_ours(void) {
    struct stat now;
    errno = EBADF;
    return !fstat(descriptor, &now) && now.st_dev == identity.st_dev &&
           now.st_ino == identity.st_ino;
}

static void fall_back_to_stderr(void) {
    descriptor = STDERR_FILENO;
    output_write(descriptor, TRACE_HEADER, strlen(TRACE_HEADER));
}

static void write_text(const char *text, size_t size) {
    if (descriptor != STDERR_FILENO) {
        if (is_still_ours() && output_write(descriptor, text, size))
            return;
        notice(LOG_ERROR, "POOLSHIM_TRACE: cannot write %s: %s; the rest goes to stderr",
               config.trace_path, strerror(errno));
        fall_back_to_stderr();
    }
    output_write(descriptor, text, size);
}

static void open_file(void) {
    descriptor = output_create("POOLSHIM_TRACE", config.trace_path);
    if (descriptor < 0 || fstat(descriptor, &identity))
        fall_back_to_stderr();
    else /* a failure shows again at the first row */
        output_write(descriptor, TRACE_HEADER, strlen(TRACE_HEADER));
}

static void write_events(const trace_event *events, size_t count) {
    static char text[TEXT_BYTES];
    for (size_t i = 0, size = 0; i < count; i++) {
        size += trace_format(text + size, &events[i]);
        if (i + 1 == count || size > TEXT_BYTES - TRACE_ROW_MAX) {
            write_text(text, size);
            size = 0;
        }
    }
}

void trace_flush(void) {
    /* Fails if a signal handler calls exit() on top of this very function. */
    if (!trace_is_wanted() || pthread_mutex_lock(&trace_mutex))
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_state();
    const trace_event *events = queues[filling];
    size_t count = queued;
    size_t lost = dropped;
    filling = !filling;
    queued = dropped = 0;
    atomic_store_explicit(&trace_is_due, false, memory_order_relaxed);
    unlock_state();
    if (descriptor < 0)
        open_file();
    write_events(events, count);
    if (lost)
        notice(LOG_ERROR, "POOLSHIM_TRACE: %zu events came too fast to record", lost);
    pthread_mutex_unlock(&trace_mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void trace_finish(void) {
    lock_state();
    due_at = 1;
    unlock_state();
    trace_flush();
}

void trace_abandon(void) {
    atomic_store(&trace_is_due, false);
    if (descriptor > STDERR_FILENO && is_still_ours())
        close(descriptor);
}
