#include "report/command/job.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/command/command.h"
#include "report/command/load.h"

#define MIXED "mixed"

enum { READERS_MAX = 4 };

typedef struct {
    job *merged;
    char *const *paths;
    size_t count, next_to_read;
    const char *bad_path;
    char cause[CAUSE_SIZE];
    pthread_mutex_t lock;
    pthread_cond_t file_added;
} reading;

static const char *kept(job *merged, const char *text) {
    const char *copy = text ? dictionary_intern(&merged->run.texts, text) : NULL;
    must_succeed(copy || !text);
    return copy;
}

static const char *common_text(job *merged, const char *so_far, const char *text) {
    return !so_far ? kept(merged, text) : strcmp(so_far, text) == 0 ? so_far : MIXED;
}

static void add_process(job *merged, const profile *part) {
    profile *run = &merged->run;
    bool is_first = merged->file_count == 0;
    run->mode = common_text(merged, run->mode, part->mode);
    run->host = common_text(merged, run->host, part->host);
    run->command = is_first ? kept(merged, part->command) : run->command;
    run->pid = is_first ? part->pid : 0;
    run->rank = is_first ? part->rank : -1;
    run->is_final = part->is_final && (is_first || run->is_final);
    run->process_count += part->process_count < UINT32_MAX ? part->process_count : UINT32_MAX;
    run->elapsed_ns = part->elapsed_ns > run->elapsed_ns ? part->elapsed_ns : run->elapsed_ns;
    run->is_cross_checked |= part->is_cross_checked;
    run->shim_calls = saturating_sum(run->shim_calls, part->shim_calls);
    run->driver_calls = saturating_sum(run->driver_calls, part->driver_calls);
}

static void add_account(job *merged, const snapshot_account *part) {
    int key[] = {(int)part->kind, part->device};
    snapshot_account *total =
        must(dictionary_get(&merged->accounts, key, sizeof key, sizeof *total));
    total->kind = part->kind;
    total->device = part->device;
    memcpy(total->name, part->name, sizeof total->name);
    total->backing = common_text(merged, total->backing, part->backing);
    if (!total->backing_reason)
        total->backing_reason = kept(merged, part->backing_reason);
    fields_combine(account_fields, total, part);
}

/* The key ends with the stack, which the merged site then points into. */
static profile_site *site_like(job *merged, dictionary *sites, const profile_site *part,
                               bool may_add) {
    site_name name = part->name;
    must_succeed(site_name_intern(&name, &merged->run));
    size_t size = sizeof(row_key) + part->depth * sizeof(const char *);
    row_key *key = must(malloc(size));
    *key = row_key_of(&name);
    for (uint32_t i = 0; i < part->depth; i++)
        ((const char **)(key + 1))[i] = kept(merged, part->stack[i]);
    profile_site *site = dictionary_find(sites, key, size);
    if (!site && may_add) {
        site = must(dictionary_get(sites, key, size, sizeof *site));
        const char *const *stack = (const void *)((const row_key *)dictionary_key(site) + 1);
        *site = (profile_site){.name = name,
                               .id = part->id,
                               .stack = stack,
                               .depth = part->depth,
                               .blamed = part->blamed};
    }
    free(key);
    return site;
}

static void add_sites(job *merged, dictionary *sites, site_list parts) {
    for (const profile_site *part = parts.items; part < parts.items + parts.count; part++) {
        profile_site other = {
            .name = {OTHER_SITES_NAME, .kind = part->name.kind, .is_other = true}};
        profile_site *site = site_like(merged, sites, part, sites->count < JOB_SITES_MAX);
        site = site ? site : site_like(merged, sites, &other, true);
        fields_combine(counter_fields, &site->counters, &part->counters);
        site->saved_ns = saturating_sum(site->saved_ns, part->saved_ns);
    }
}

static void spread_add(spread *over, uint64_t value, const char *process) {
    if (!over->count || value < over->least)
        over->least = value;
    if (!over->count || value > over->most) {
        over->most = value;
        over->most_at = process;
    }
    over->sum = saturating_sum(over->sum, value);
    over->count++;
}

static const char *process_label(job *merged, const profile *part, const char *path) {
    char label[32];
    (void)snprintf(label, sizeof label, "rank %" PRId64, part->rank);
    return kept(merged, part->rank >= 0 ? label : basename(path));
}

static void add_row_spread(job *merged, const report_row *row, const char *process) {
    site_name name = row->name;
    must_succeed(site_name_intern(&name, &merged->run));
    row_key key = row_key_of(&name);
    row_spread *over = dictionary_find(&merged->spreads, &key, sizeof key);
    if (!over && merged->spreads.count >= JOB_SITES_MAX)
        return;
    over = over ? over : must(dictionary_get(&merged->spreads, &key, sizeof key, sizeof *over));
    spread_add(&over->bytes, row->counters.bytes, process);
    spread_add(&over->peak, row->counters.peak_live_bytes, process);
}

static void add_spreads(job *merged, const profile *part, const char *process) {
    row_list rows;
    must_succeed(rows_gather(&rows, part, part->sites));
    for (size_t i = 0; i < rows.count; i++)
        add_row_spread(merged, rows.items[i], process);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        uint64_t peak =
            profile_total(part, (memory_kind)kind, offsetof(snapshot_account, peak_live_bytes));
        spread_add(&merged->peaks[kind], peak, process);
    }
    spread_add(&merged->driver_ns, rows.total.counters.driver_ns, process);
    spread_add(&merged->wait_ns, rows.total.counters.wait_ns, process);
    rows_release(&rows);
}

static void add_timeline(job *merged, const profile *part, bool is_alone) {
    profile *run = &merged->run;
    if (is_alone) {
        run->points = must(
            arena_copy(&run->texts.memory, part->points, part->point_count, sizeof *run->points));
        run->point_count = part->point_count;
        return;
    }
    timeline_add(&merged->timeline, part->points, part->point_count);
    run->points = merged->timeline.points;
    run->point_count = merged->timeline.count;
}

static void add_file(reading *all, const profile *part, const char *path) {
    job *merged = all->merged;
    add_process(merged, part);
    for (size_t i = 0; i < part->account_count; i++)
        add_account(merged, &part->accounts[i]);
    add_sites(merged, &merged->sites, part->sites);
    add_sites(merged, &merged->bypasses, part->bypasses);
    add_spreads(merged, part, process_label(merged, part, path));
    add_timeline(merged, part, all->count == 1);
}

/* Called and left with the lock held. */
static void read_next_file(reading *all) {
    size_t turn = all->next_to_read++;
    pthread_mutex_unlock(&all->lock);
    profile part;
    document file = {0};
    bool loaded = profile_load(&part, &file, all->paths[turn]);
    pthread_mutex_lock(&all->lock);
    while (all->merged->file_count != turn)
        pthread_cond_wait(&all->file_added, &all->lock);
    if (loaded) {
        add_file(all, &part, all->paths[turn]);
    } else if (!all->bad_path) {
        all->bad_path = all->paths[turn];
        memcpy(all->cause, file.cause, sizeof all->cause);
    }
    all->merged->file_count++;
    pthread_cond_broadcast(&all->file_added);
    pthread_mutex_unlock(&all->lock);
    profile_release(&part);
    document_release(&file);
    pthread_mutex_lock(&all->lock);
}

static void *read_files(void *data) {
    reading *all = data;
    pthread_mutex_lock(&all->lock);
    while (all->next_to_read < all->count && !all->bad_path)
        read_next_file(all);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static void read_in_parallel(reading *all) {
    cpu_set_t cores;
    size_t wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    pthread_t others[READERS_MAX - 1];
    size_t started = 0;
    while (started < COUNT_OF(others) && started + 1 < wanted && started + 1 < all->count &&
           pthread_create(&others[started], NULL, read_files, all) == 0)
        started++;
    read_files(all);
    while (started > 0)
        pthread_join(others[--started], NULL);
}

static void *as_array(job *merged, const dictionary *values, size_t size) {
    char *array = must(arena_take(&merged->run.texts.memory, values->count, size)), *end = array;
    for (const void *value = dictionary_first(values); value; value = dictionary_next(value))
        end = mempcpy(end, value, size);
    return array;
}

static int compare_accounts(const void *left, const void *right) {
    const snapshot_account *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
                              : (a->device > b->device) - (a->device < b->device);
}

static void finish_profile(job *merged) {
    profile *run = &merged->run;
    run->accounts = as_array(merged, &merged->accounts, sizeof *run->accounts);
    run->account_count = merged->accounts.count;
    qsort(run->accounts, run->account_count, sizeof *run->accounts, compare_accounts);
    run->sites =
        (site_list){as_array(merged, &merged->sites, sizeof(profile_site)), merged->sites.count};
    run->bypasses = (site_list){as_array(merged, &merged->bypasses, sizeof(profile_site)),
                                merged->bypasses.count};
}

job *job_read(char *const *paths, size_t count) {
    reading all = {.merged = must(calloc(1, sizeof(job))),
                   .paths = paths,
                   .count = count,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .file_added = PTHREAD_COND_INITIALIZER};
    read_in_parallel(&all);
    if (all.bad_path) {
        job_release(all.merged);
        give_up("%.600s %s", all.bad_path, all.cause);
    }
    finish_profile(all.merged);
    return all.merged;
}

row_spread job_row_spread(const job *merged, const site_name *name) {
    row_key key = row_key_of(name);
    const row_spread *over = dictionary_find(&merged->spreads, &key, sizeof key);
    return over ? *over : (row_spread){.bytes.most_at = "", .peak.most_at = ""};
}

void job_release(job *merged) {
    dictionary_release(&merged->accounts);
    dictionary_release(&merged->sites);
    dictionary_release(&merged->bypasses);
    dictionary_release(&merged->spreads);
    profile_release(&merged->run);
    free(merged);
}
