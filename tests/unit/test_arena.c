#include "pool/arena.h"
#include "tests/unit/harness.h"

enum { START = 4096, UNIT = 512, UNITS = 256, SLOTS = 24 };

static void slices_never_overlap_and_gaps_merge(void **state) {
    (void)state;
    static pool_arena arena = {.start = START, .end = START + UNITS * UNIT};
    uint64_t owner[UNITS] = {0};
    uint64_t slices[SLOTS] = {0};
    uint64_t random = 7;
    for (int step = 0; step < 2000; step++) {
        uint64_t *slice = &slices[random_below(&random, SLOTS)];
        arena_return(&arena, *slice);
        for (size_t i = 0; i < UNITS; i++)
            owner[i] = owner[i] == *slice ? 0 : owner[i];
        uint64_t units = 1 + random_below(&random, 24);
        *slice = arena_cut(&arena, units * UNIT);
        for (uint64_t i = (*slice - START) / UNIT; *slice && units--; i++) {
            assert_true(i < UNITS && !owner[i]);
            owner[i] = *slice;
        }
        for (size_t i = 0; i < UNITS; i++)
            assert_int_equal(arena_slice_at(&arena, START + i * UNIT + 7), owner[i]);
    }
    for (size_t i = 0; i < SLOTS; i++)
        arena_return(&arena, slices[i]);
    assert_int_equal(arena_cut(&arena, (uint64_t)UNITS * UNIT), START);
    assert_int_equal(arena_cut(&arena, UNIT), 0);
}

static void the_slice_count_is_bounded(void **state) {
    (void)state;
    static pool_arena arena = {.start = START, .end = GIB};
    size_t count = 0;
    while (arena_cut(&arena, UNIT))
        count++;
    assert_int_equal(count, ARENA_MAX_SLICES);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(slices_never_overlap_and_gaps_merge),
                                       cmocka_unit_test(the_slice_count_is_bounded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
