#include "shim/profile/reporting.h"

#include <stdlib.h>

#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"
#include "shim/profile/ledger.h"
#include "shim/profile/timeline.h"
#include "shim/profile/trace_writer.h"
#include "shim/runtime.h"

/* Writing a report opens libraries, and a caller may hold the loader's lock. So nobody waits for
 * this mutex for long. */
static pthread_mutex_t report_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
enum { PATIENCE_SECONDS = 20 };
static bool has_finished;

static bool acquire(time_t patience_seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += patience_seconds;
    return !pthread_mutex_timedlock(&report_mutex, &deadline);
}

static bool is_used(const snapshot_account *totals) {
    return totals->calls || totals->failures;
}

static bool comes_before(const snapshot_account *a, const snapshot_account *b) {
    return a->kind != b->kind ? a->kind < b->kind : a->device < b->device;
}

static size_t copy_accounts(snapshot_account *accounts) {
    size_t count = 0;
    for (const book *each = books; each; each = each->next) {
        if (!is_used(&each->totals))
            continue;
        size_t place = count++;
        for (; place && comes_before(&each->totals, &accounts[place - 1]); place--)
            accounts[place] = accounts[place - 1];
        accounts[place] = each->totals;
        accounts[place].idle_bytes = each->account.idle_bytes;
        accounts[place].peak_held_bytes = each->account.peak_held;
    }
    return count;
}

static size_t copy_sites(snapshot_site *sites) {
    size_t count = 0;
    for (uint32_t id = 0; id < sites_count(); id++) {
        site *each = sites_by_id(id);
        if (each->counters.calls || each->counters.failures)
            sites[count++] = ledger_describe(each);
    }
    return count;
}

/* Returns the one allocation behind the snapshot, or NULL. */
static void *take(snapshot *taken) {
    uint64_t now = clock_precise();
    size_t book_count = 0;
    lock_state();
    for (const book *each = books; each; each = each->next)
        book_count++;
    snapshot_point *points =
        malloc((MOST_POINTS + 2) * sizeof *points + book_count * sizeof(snapshot_account) +
               (sites_count() + MOST_BYPASSES) * sizeof(snapshot_site));
    if (points) {
        snapshot_account *accounts = (snapshot_account *)(points + MOST_POINTS + 2);
        snapshot_site *sites = (snapshot_site *)(accounts + book_count);
        *taken = (snapshot){.mode = config.mode == MODE_OBSERVE ? "observe" : "cache",
                            .elapsed_ns = now - runtime_start_time,
                            .accounts = accounts,
                            .account_count = copy_accounts(accounts),
                            .sites = sites,
                            .site_count = copy_sites(sites),
                            .points = points,
                            .point_count = timeline_copy(points, now),
                            .cross_check = cupti_cross_check(sites + sites_count())};
    }
    unlock_state();
    if (!points)
        notice(LOG_ERROR, "no report: the host is out of memory");
    return points;
}

static bool is_wanted(void) {
    return config.report != REPORT_OFF || config.json_path[0];
}

void reporting_write(publish_occasion occasion) {
    if (!is_wanted() || !acquire(occasion == PUBLISH_PERIODIC ? 0 : PATIENCE_SECONDS))
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    snapshot taken;
    void *storage = has_finished ? NULL : take(&taken);
    if (storage) {
        has_finished = taken.is_final = occasion == PUBLISH_AT_EXIT;
        publish_report(&taken, &config, occasion);
    }
    free(storage);
    pthread_mutex_unlock(&report_mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void reporting_out_of_memory(memory_kind kind, int device, uint64_t request, uint32_t site_id) {
    static uint64_t silent_until;
    static uint64_t silence = 10 * SECOND;
    if (config.report == REPORT_OFF || config.log < LOG_WARN || !acquire(0))
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    snapshot taken;
    void *storage = has_finished || clock_precise() < silent_until ? NULL : take(&taken);
    if (storage) {
        publish_out_of_memory(&taken, kind, device, request, site_id);
        silent_until = clock_precise() + silence;
        silence *= 2;
    }
    free(storage);
    pthread_mutex_unlock(&report_mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

/* A signal handler may call exit() on top of a hook that holds the state lock. */
static bool can_take_state_lock(void) {
    uint64_t deadline = clock_precise() + SECOND;
    for (unsigned attempt = 0; !try_lock_state(); back_off(attempt++))
        if (this_thread.inside && clock_precise() > deadline)
            return false;
    unlock_state();
    return true;
}

void reporting_prepare(void) {
    if (!is_wanted() || !acquire(PATIENCE_SECONDS))
        return;
    publish_prepare(&config);
    pthread_mutex_unlock(&report_mutex);
}

void reporting_finish(void) {
    if (!can_take_state_lock()) {
        notice(LOG_WARN,
               "no report: the program exited from a signal handler inside an allocation");
        return;
    }
    bool was_inside = this_thread.inside;
    this_thread.inside = true;
    reporting_write(PUBLISH_AT_EXIT);
    trace_finish();
    this_thread.inside = was_inside;
}
