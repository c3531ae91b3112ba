#include "report/publish.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "report/describe.h"
#include "report/json.h"
#include "report/output.h"
#include "report/roomy_stack.h"
#include "report/symbols/debug_info.h"
#include "report/symbols/names.h"
#include "report/text.h"

typedef struct {
    const snapshot *taken;
    const settings *config;
    publish_occasion occasion;
    profile run;
} report_job;

typedef struct {
    const snapshot *taken;
    memory_kind kind;
    int device;
    uint64_t request;
    uint32_t site_id;
} shortage;

static symbolizer names;
static output_file text_file, json_file;

static void say_incomplete(void) {
    notice(LOG_ERROR, "the host is out of memory, so the call sites are left out");
}

static bool produce_text(int descriptor, const void *data) {
    const report_job *job = data;
    text_options options = {.top_sites = job->config->top_sites, .sort = job->config->sort};
    writer out = {.descriptor = descriptor};
    if (!text_write(&out, &job->run, &options))
        say_incomplete();
    return writer_finish(&out);
}

static bool produce_json(int descriptor, const void *data) {
    const report_job *job = data;
    writer out = {.descriptor = descriptor};
    profile_write_json(&out, &job->run);
    return writer_finish(&out);
}

static bool wants_text(const report_job *job) {
    const settings *config = job->config;
    if (config->report == REPORT_OFF) /* a program that asks for a report means it */
        return job->occasion == PUBLISH_ON_REQUEST && !config->json_path[0];
    bool file_suffices = job->occasion == PUBLISH_PERIODIC && config->json_path[0];
    return config->report == REPORT_FILE || !file_suffices;
}

static void write_reports(void *data) {
    report_job *job = data;
    const settings *config = job->config;
    bool wants_json = config->json_path[0], has_text = wants_text(job);
    if (!describe_snapshot(&job->run, job->taken, &names, wants_json))
        say_incomplete();
    if (wants_json &&
        !output_replace(&json_file, "POOLSHIM_JSON", config->json_path, produce_json, job)) {
        /* Megabytes of JSON at every interval would bury the program's own messages. */
        if (job->occasion != PUBLISH_PERIODIC)
            produce_json(STDERR_FILENO, job);
        else
            has_text = true;
    }
    if (has_text &&
        (config->report != REPORT_FILE ||
         !output_replace(&text_file, "POOLSHIM_REPORT", config->report_path, produce_text, job)))
        produce_text(STDERR_FILENO, job);
    profile_release(&job->run);
    if (job->occasion == PUBLISH_AT_EXIT)
        symbols_release(&names);
}

static void write_shortage(void *data) {
    const shortage *failed = data;
    profile run;
    describe_snapshot(&run, failed->taken, &names, false);
    const site_name *asker = NULL;
    for (size_t i = 0; i < run.sites.count; i++)
        if (run.sites.items[i].id == failed->site_id)
            asker = &run.sites.items[i].name;
    writer out = {.descriptor = STDERR_FILENO};
    text_write_out_of_memory(&out, &run, failed->kind, failed->device, failed->request, asker);
    writer_finish(&out);
    profile_release(&run);
}

/* Writing is a cancellation point, and the CUDA call that we are inside is not. */
static void run_unnoticed(void (*work)(void *), void *data) {
    int saved_errno = errno, cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (!run_on_roomy_stack(work, data))
        notice(LOG_ERROR, "the host is out of memory, so no report is written");
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

static bool wants_any(const settings *config) {
    return config->report != REPORT_OFF || config->json_path[0];
}

void publish_prepare(const settings *config) {
    if (!wants_any(config) || !config->stack_depth)
        return;
    debug_info_prepare();
    names_prepare();
}

void publish_report(const snapshot *taken, const settings *config, publish_occasion occasion) {
    if (wants_any(config) || occasion == PUBLISH_ON_REQUEST)
        run_unnoticed(write_reports,
                      &(report_job){.taken = taken, .config = config, .occasion = occasion});
}

void publish_out_of_memory(const snapshot *taken, memory_kind kind, int device, uint64_t request,
                           uint32_t site_id) {
    run_unnoticed(write_shortage, &(shortage){taken, kind, device, request, site_id});
}
