#include "shim/profile/timeline.h"

#include <string.h>

#include "pool/budget.h"
#include "shim/clock.h"
#include "shim/runtime.h"

static snapshot_point points[MOST_POINTS];
static size_t point_count;
static snapshot_point present, highest;
static uint64_t interval = MILLISECOND;
static uint64_t interval_end;

static snapshot_point at(snapshot_point values, uint64_t time) {
    values.time_ns = minus_or_zero(time, runtime_start_time);
    return values;
}

static void halve_resolution(void) {
    for (size_t i = 0; i < MOST_POINTS / 2; i++) {
        snapshot_point earlier = points[2 * i];
        points[i] = points[2 * i + 1];
        for (size_t kind = 0; kind < CACHED_KIND_COUNT; kind++) {
            points[i].live[kind] = larger(points[i].live[kind], earlier.live[kind]);
            points[i].held[kind] = larger(points[i].held[kind], earlier.held[kind]);
        }
    }
    point_count = MOST_POINTS / 2;
    interval *= 2;
}

static void append(snapshot_point point) {
    if (point_count == MOST_POINTS)
        halve_resolution();
    points[point_count++] = point;
}

static __attribute__((noinline)) void close_interval(uint64_t now) {
    bool was_quiet = now >= interval_end + interval;
    append(at(highest, was_quiet && interval_end ? interval_end : now));
    if (was_quiet && interval_end)
        append(at(present, now));
    highest = present;
    interval_end = now + interval;
}

void timeline_advance(uint64_t now) {
    if (__builtin_expect(now >= interval_end, 0))
        close_interval(now);
}

void timeline_set_live(memory_kind kind, uint64_t bytes) {
    present.live[kind] = bytes;
    highest.live[kind] = larger(highest.live[kind], bytes);
}

void timeline_set_held(memory_kind kind, uint64_t bytes) {
    present.held[kind] = bytes;
    highest.held[kind] = larger(highest.held[kind], bytes);
}

size_t timeline_copy(snapshot_point copy[MOST_POINTS + 2], uint64_t now) {
    size_t count = point_count;
    memcpy(copy, points, count * sizeof *points);
    copy[count++] = at(highest, interval_end ? smaller(now, interval_end) : now);
    if (now > interval_end)
        copy[count++] = at(present, now);
    return count;
}
