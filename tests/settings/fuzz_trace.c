/* The input is a trace. Whatever it holds, it is read or refused in one line; each event that is
 * read can be written and read again; and the events replay to figures that make sense. */
#include <string.h>

#include "report/trace/reader.h"
#include "report/tune/replay.h"
#include "tests/settings/fuzz.h"

static void run_step(const replay_step *step, void *data) {
    pool_replay **replays = data;
    REQUIRE(replay_run(replays[step->kind], step, 1));
}

static void check_round_trip(const trace_event *event) {
    char text[sizeof TRACE_HEADER + TRACE_ROW_MAX] = TRACE_HEADER;
    trace_event again, timeless = *event;
    timeless.time_ns %= UINT64_C(1) << 60;
    size_t length = trace_format(text + strlen(TRACE_HEADER), &timeless);
    REQUIRE(length <= TRACE_ROW_MAX);
    FILE *file = fmemopen(text, strlen(TRACE_HEADER) + length, "r");
    trace_reader *reader = trace_reader_create(file);
    REQUIRE(trace_read(reader, &again) == TRACE_READ_EVENT);
    REQUIRE(again.time_ns == timeless.time_ns / 1000 * 1000 && again.action == event->action &&
            again.pointer == event->pointer && again.size == event->size &&
            again.kind == event->kind && again.outcome == event->outcome &&
            again.device == event->device && again.context == event->context &&
            again.flags == event->flags && again.capacity == event->capacity);
    trace_reader_destroy(reader);
    (void)fclose(file);
}

static void read_all(trace_reader *reader, replay_script *script) {
    trace_event event, last = {0};
    trace_read_status status;
    while ((status = trace_read(reader, &event)) == TRACE_READ_EVENT) {
        REQUIRE(event.time_ns >= last.time_ns);
        last = event;
        if (script_add(script, &event))
            break;
    }
    check_round_trip(&last);
    const char *error = trace_reader_error(reader);
    REQUIRE(status != TRACE_READ_ERROR || (*error && !strpbrk(error, "\n\r\033")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static settings config;
    FILE *file = fmemopen((void *)data, size, "r");
    if (!file)
        return 0;
    settings_parse(&config, NULL, NULL, NULL);
    pool_replay *replays[] = {replay_create(&config, KIND_DEVICE, GIB),
                              replay_create(&config, KIND_PINNED, GIB)};
    replay_script script = {.emit = run_step, .data = replays};
    trace_reader *reader = trace_reader_create(file);
    read_all(reader, &script);
    for (size_t kind = 0; kind < CACHED_KIND_COUNT; kind++) {
        replay_result result = replay_finish(replays[kind]);
        REQUIRE(result.hits < script.totals[kind].calls || !result.hits);
        REQUIRE(result.peak_live <= result.peak_held && result.peak_idle <= result.peak_held);
    }
    script_finish(&script);
    trace_reader_destroy(reader);
    (void)fclose(file);
    return 0;
}
