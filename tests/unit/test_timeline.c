#include "shim/clock.h"
#include "shim/profile/timeline.h"
#include "tests/unit/harness.h"

uint64_t runtime_start_time;

static void a_month_fits_and_keeps_its_peak(void **state) {
    (void)state;
    static snapshot_point points[MOST_POINTS + 2];
    const uint64_t month = SECOND * 3600 * 24 * 30;
    for (uint64_t now = SECOND; now < month; now += 10 * SECOND) {
        timeline_advance(now);
        timeline_set_live(KIND_DEVICE, now == month / 2 + SECOND ? GIB : 2 * MIB);
        timeline_set_live(KIND_DEVICE, MIB);
    }
    size_t count = timeline_copy(points, month);
    size_t peaks = 0;
    assert_in_range(count, MOST_POINTS / 2, MOST_POINTS + 2);
    for (size_t i = 1; i < count; i++) {
        assert_true(points[i - 1].time_ns <= points[i].time_ns);
        assert_true(points[i].time_ns - points[i - 1].time_ns < month / 100);
        peaks += points[i].live[KIND_DEVICE] == GIB && points[i - 1].time_ns <= month / 2 + SECOND;
    }
    assert_int_equal(peaks, 1);
    assert_int_equal(points[count - 1].time_ns, month);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_month_fits_and_keeps_its_peak)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
