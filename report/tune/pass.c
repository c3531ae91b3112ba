#include "report/tune/pass.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/trace/reader.h"

/* Each replay runs a batch in turn, so that its tables stay in the processor's cache. */
enum { BATCH_STEPS = 16384, EVENTS_PER_PROGRESS = 1 << 17 };

typedef struct {
    trace_source *source;
    trace_reader *reader;
    replay_script script;
    uint64_t events;
    bool is_out_of_memory, shows_progress;
    size_t step_count, replay_count;
    replay_step steps[BATCH_STEPS];
    pool_replay *replays[];
} trace_pass;

static void clear_progress(trace_pass *pass) {
    if (pass->shows_progress)
        (void)fputs("\r\033[K", stderr);
    pass->shows_progress = false;
}

static void show_progress(trace_pass *pass) {
    if (!isatty(STDERR_FILENO))
        return;
    struct stat file;
    (void)fprintf(stderr, "\r\033[Kpass %u: %" PRIu64 " events", pass->source->passes,
                  pass->events);
    if (!fstat(fileno(pass->source->file), &file) && file.st_size > 0)
        (void)fprintf(stderr, ", %" PRIu64 "%%",
                      100 * trace_reader_bytes(pass->reader) / (uint64_t)file.st_size);
    pass->shows_progress = true;
}

__attribute__((format(printf, 2, 3))) static void say(const trace_source *source,
                                                      const char *format, ...) {
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notice(LOG_ERROR, "%.500s: %s", source->name, text);
}

static void run_batch(trace_pass *pass) {
    for (size_t i = 0; i < pass->replay_count && !pass->is_out_of_memory; i++)
        pass->is_out_of_memory = !replay_run(pass->replays[i], pass->steps, pass->step_count);
    pass->step_count = 0;
}

static void add_step(const replay_step *step, void *data) {
    trace_pass *pass = data;
    pass->source->has_capacity |= step->capacity != 0;
    pass->steps[pass->step_count++] = *step;
    if (pass->step_count == BATCH_STEPS)
        run_batch(pass);
}

static void warn(const trace_pass *pass, trace_read_status status) {
    if (status == TRACE_READ_CUT_OFF)
        say(pass->source, "warning: line %" PRIu64 " is cut off; using the events before it",
            trace_reader_line(pass->reader));
    if (pass->script.unmatched_frees)
        say(pass->source, "warning: frees of no live pointer, skipped: %" PRIu64,
            pass->script.unmatched_frees);
    if (pass->script.repeated_pointers)
        say(pass->source, "warning: pointers allocated while live, taken as freed first: %" PRIu64,
            pass->script.repeated_pointers);
}

static bool stream(trace_pass *pass) {
    uint64_t limit = pass->source->passes == 1 ? UINT64_MAX : pass->source->events;
    trace_read_status status = TRACE_READ_END;
    const char *fault = NULL;
    trace_event event;
    while (!fault && !pass->is_out_of_memory && pass->events < limit &&
           (status = trace_read(pass->reader, &event)) == TRACE_READ_EVENT) {
        fault = script_add(&pass->script, &event);
        if (++pass->events % EVENTS_PER_PROGRESS == 0)
            show_progress(pass);
    }
    run_batch(pass);
    clear_progress(pass);
    if (fault)
        say(pass->source, "line %" PRIu64 ": %s", trace_reader_line(pass->reader), fault);
    else if (status == TRACE_READ_ERROR)
        say(pass->source, "%s", trace_reader_error(pass->reader));
    else if (pass->source->passes == 1)
        warn(pass, status);
    return !fault && status != TRACE_READ_ERROR;
}

static bool begin(trace_pass *pass, const trial *trials, size_t count) {
    pass->script.emit = add_step;
    pass->script.data = pass;
    pass->reader = trace_reader_create(pass->source->file);
    for (const trial *t = trials; t < trials + count; t++) {
        pool_replay *replay = replay_create(&t->config, t->kind, pass->source->assumed_capacity);
        if (replay)
            pass->replays[pass->replay_count++] = replay;
    }
    pass->is_out_of_memory = !pass->reader || pass->replay_count < count;
    return !pass->is_out_of_memory;
}

static void end(trace_pass *pass, trial *trials) {
    for (size_t i = 0; i < pass->replay_count; i++)
        trials[i].result = replay_finish(pass->replays[i]);
    pass->source->events = pass->events;
    memcpy(pass->source->totals, pass->script.totals, sizeof pass->source->totals);
    script_finish(&pass->script);
    trace_reader_destroy(pass->reader);
    free(pass);
}

bool pass_run(trace_source *source, trial *trials, size_t count) {
    trace_pass *pass = NULL;
    if ((source->passes++ && fseek(source->file, 0, SEEK_SET)) ||
        !(pass = calloc(1, sizeof *pass + count * sizeof(pool_replay *)))) {
        say(source, "%s", strerror(errno));
        return false;
    }
    pass->source = source;
    bool succeeded = begin(pass, trials, count) && stream(pass) && !pass->is_out_of_memory;
    if (pass->is_out_of_memory)
        say(source, "out of memory");
    end(pass, trials);
    return succeeded;
}
