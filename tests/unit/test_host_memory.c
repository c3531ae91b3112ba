/* Control group limits, read from the made-up hierarchies in cgroups/. */
#include "shim/cache/host_memory.h"
#include "tests/unit/harness.h"

static void an_ancestors_limit_counts(void **state) {
    (void)state;
    assert_int_equal(host_memory_group_limit("cgroups/in_version_2", "cgroups"), 2 * GIB);
}

static void version_1_is_read_too(void **state) {
    (void)state;
    assert_int_equal(host_memory_group_limit("cgroups/in_version_1", "cgroups"), GIB);
}

static void no_group_means_no_limit(void **state) {
    (void)state;
    assert_int_equal(host_memory_group_limit("cgroups/missing", "cgroups"), UINT64_MAX);
    assert_int_equal(host_memory_group_limit("cgroups/in_version_2", "missing"), UINT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_ancestors_limit_counts),
                                       cmocka_unit_test(version_1_is_read_too),
                                       cmocka_unit_test(no_group_means_no_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
