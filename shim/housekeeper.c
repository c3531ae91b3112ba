#include "shim/housekeeper.h"

#include <stdlib.h>
#include <unistd.h>

#include "pool/budget.h"
#include "shim/cache/flush.h"
#include "shim/cache/ordered.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"
#include "shim/profile/reporting.h"
#include "shim/profile/trace_writer.h"
#include "shim/runtime.h"

/* It is never woken, which would cost a free a system call. A block that becomes idle while it
 * sleeps expires later than the time that it has already chosen. */
#define LONGEST_SLEEP SECOND
#define SHORTEST_SLEEP (5 * MILLISECOND)

/* Exit must not hang on a driver call that is stuck behind a kernel. */
#define LONGEST_WAIT_AT_EXIT (2 * SECOND)

static atomic_bool started, stopped, working;

static uint64_t after(uint64_t time, uint64_t interval) {
    return interval ? time + smaller(interval, UINT64_MAX - time) : UINT64_MAX;
}

static void keep_house(void) {
    uint64_t next_report = after(clock_precise(), config.report_interval_ns);
    for (uint64_t wake = clock_precise() + SHORTEST_SLEEP;;) {
        struct timespec until = clock_timespec(wake);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        atomic_store(&working, true);
        if (atomic_load(&stopped))
            break;
        ordered_poll();
        uint64_t next_expiry = flush_expired(clock_precise());
        trace_flush();
        if (clock_precise() >= next_report) {
            reporting_write(PUBLISH_PERIODIC);
            next_report = after(clock_precise(), config.report_interval_ns);
        }
        atomic_store(&working, false);
        uint64_t now = clock_precise();
        wake = larger(now + SHORTEST_SLEEP,
                      smaller(now + LONGEST_SLEEP, smaller(next_expiry, next_report)));
    }
    atomic_store(&working, false);
}

void housekeeper_start(void) {
    if (atomic_load(&started) || atomic_exchange(&started, true))
        return;
    cupti_start();
    /* Registered after the driver's own exit handlers, so it runs before them. */
    if (atexit(housekeeper_stop) || !runtime_spawn("poolshim", keep_house))
        notice(LOG_WARN, "cannot start a thread: idle memory will not be released by time, and "
                         "there will be no periodic report");
}

bool housekeeper_has_started(void) {
    return atomic_load(&started);
}

void housekeeper_stop(void) {
    if (atomic_exchange(&stopped, true) || !runtime_is_active())
        return;
    uint64_t deadline = clock_precise() + LONGEST_WAIT_AT_EXIT;
    for (unsigned attempt = 0; atomic_load(&working) && clock_precise() < deadline; attempt++)
        back_off(attempt);
}
