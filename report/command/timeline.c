#include "report/command/timeline.h"

#include "report/profile.h"

static void keep_highest(snapshot_point *kept, const snapshot_point *other) {
    for (const field *column = point_fields; column->name; column++)
        if (field_of(other, column) > field_of(kept, column))
            *field_in(kept, column) = field_of(other, column);
}

static void double_step(timeline_sum *sum) {
    for (size_t i = 0; i < TIMELINE_STEPS; i++) {
        snapshot_point moved = sum->points[i];
        sum->points[i] = (snapshot_point){0};
        keep_highest(&sum->points[i / 2], &moved);
    }
    sum->count = (sum->count + 1) / 2;
    sum->step_bits++;
}

static uint64_t step_of(const timeline_sum *sum, uint64_t end_ns) {
    return (end_ns - (end_ns > 0)) >> sum->step_bits;
}

void timeline_add(timeline_sum *sum, const snapshot_point *points, size_t count) {
    if (!count)
        return;
    while (step_of(sum, points[count - 1].time_ns) >= TIMELINE_STEPS)
        double_step(sum);
    size_t steps = step_of(sum, points[count - 1].time_ns) + 1;
    for (size_t step = 0, next = 0; step < steps; step++) {
        snapshot_point highest = {0};
        uint64_t end_ns = (uint64_t)(step + 1) << sum->step_bits;
        for (; next < count && points[next].time_ns <= end_ns; next++)
            keep_highest(&highest, &points[next]);
        if (next < count && (!next || points[next - 1].time_ns < end_ns))
            keep_highest(&highest, &points[next]); /* it reaches back into this step */
        fields_combine(point_fields, &sum->points[step], &highest);
    }
    sum->count = steps > sum->count ? steps : sum->count;
    for (size_t step = 0; step < sum->count; step++)
        sum->points[step].time_ns = (uint64_t)(step + 1) << sum->step_bits;
}
