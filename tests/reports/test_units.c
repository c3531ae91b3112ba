#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "report/command/timeline.h"
#include "report/store.h"
#include "report/symbols/names.h"
#include "report/symbols/roles.h"
#include "report/writer.h"

static void names_are_shortened(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"solver::step(int, float*) const", "solver::step"},
        {"void fill<float>(float*) [clone .isra.0]", "fill<float>"},
        {"std::vector<int, std::allocator<int> > load<std::pair<int, long long> >(int)",
         "load<...>"},
        {"thrust::device_vector<int> const& grid::cells<int>() const &", "grid::cells<int>"},
        {"unsigned long long count<char>()", "count<char>"},
        {"(anonymous namespace)::Buffer::~Buffer()", "Buffer::~Buffer"},
        {"run(int)::{lambda(std::pair<int, int>)#2}::operator()(int) const",
         "run::{lambda#2}::operator()"},
        {"A::f() const::{lambda()#1}::operator()() const", "A::f::{lambda#1}::operator()"},
        {"decltype ({parm#1}->get()) fetch<Box>(Box)", "fetch<Box>"},
        {"std::enable_if<((3)>(2)), void>::type pick<3>()", "pick<3>"},
        {"std::enable_if<(1)<(2), void>::type pick<1>()", "pick<1>"},
        {"Log& operator<< <int>(Log&, int)", "operator<<<int>"},
        {"Grid operator+<int>(Grid, int)", "operator+<int>"},
        {"Grid::operator<(Grid const&) const", "Grid::operator<"},
        {"Grid::operator[](int)", "Grid::operator[]"},
        {"Managed::operator new[](unsigned long)", "Managed::operator new[]"},
        {"Grid::operator float*() const", "Grid::operator float*"},
        {"name[abi:cxx11](int)", "name"},
        {"thrust::THRUST_300001_SM_750_NS::sort<int>(int)", "thrust::sort<int>"},
        {"((((", "(((("},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[NAME_SIZE_MAX];
        name_shorten(cases[i][0], name);
        assert_string_equal(name, cases[i][1]);
    }
}

static void a_symbol_too_long_to_demangle_keeps_its_scopes(void **state) {
    (void)state;
    char symbol[5000] = "_ZN6thrust6detail4sortI", name[NAME_SIZE_MAX];
    memset(symbol + strlen(symbol), 'P', 4000);
    name_from_symbol(symbol, name);
    assert_string_equal(name, "thrust::detail::sort<...>");
    name_from_symbol("setup.part.0", name);
    assert_string_equal(name, "setup");
}

static void cython_names_read_as_python(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"__pyx_f_4cupy_5_core_4core_13_ndarray_base__init_fast",
         "cupy._core.core._ndarray_base._init_fast"},
        {"__pyx_pw_4cupy_4cuda_6memory_6Memory_1__init__", "cupy.cuda.memory.Memory.__init__"},
        {"_ZL47__pyx_pf_4cupy_5_core_7_kernel_5ufunc_4__call__Pv",
         "cupy._core._kernel.ufunc.__call__"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[NAME_SIZE_MAX];
        name_from_symbol(cases[i][0], name);
        assert_string_equal(name, cases[i][1]);
    }
}

static void any_text_gives_a_bounded_name(void **state) {
    (void)state;
    static const char *const pieces[] = {
        "<", ">", "(", ")", " ", "operator", "::", "[", "{", "_Z", "N", "99", " const", "a"};
    uint32_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[1024] = "", name[NAME_SIZE_MAX], *end = text;
        for (int i = 0; i <= round % 100; i++) {
            seed = seed * 1664525 + 1013904223;
            end = stpcpy(end, pieces[(seed >> 16) % COUNT_OF(pieces)]);
        }
        (round % 2 ? name_shorten : name_from_symbol)(text, name);
        assert_in_range(strnlen(name, sizeof name), 1, sizeof name - 1);
    }
}

static void lookalikes_are_the_users(void **state) {
    (void)state;
    static const char *const users[] = {
        "cudaMallocChecked", "cuda_setup", "cuda::Solver::step", "stdev",     "load<std::byte>",
        "thruster::fire",    "cube::fill", "atlas::run",         "_start_job"};
    for (size_t i = 0; i < COUNT_OF(users); i++)
        assert_int_equal(role_of_function(users[i], "/src/thrust/demo.cu"), ROLE_USER);
    assert_int_equal(role_of_function("cufftPlanFor", "/src/fft.c"), ROLE_USER);
    assert_int_equal(role_of_module("/opt/libcuda_helpers.so"), ROLE_USER);
    assert_int_equal(role_of_module("/opt/python_bridge.so"), ROLE_USER);
}

static void wrappers_are_known_by_name_or_by_file(void **state) {
    (void)state;
    static const char *const wrappers[] = {
        "cudaMalloc<float>", "cudaMallocAsync_ptsz", "cub::CachingDeviceAllocator::DeviceAllocate",
        "cuda::std::make", "__gnu_cxx::new_allocator<int>::allocate"};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        assert_int_equal(role_of_function(wrappers[i], ""), ROLE_WRAPPER);
    assert_int_equal(role_of_function("allocate", "/usr/include/c++/12/bits/alloc_traits.h"),
                     ROLE_WRAPPER);
    assert_int_equal(role_of_function("allocate", "/cuda/include/cccl/thrust/mr/allocator.h"),
                     ROLE_WRAPPER);
}

static void figures_round_as_people_expect(void **state) {
    (void)state;
    assert_string_equal(figure_bytes(1023).text, "1023 B");
    assert_string_equal(figure_bytes(1536).text, "1.5 KiB");
    assert_string_equal(figure_bytes(256 << 20).text, "256 MiB");
    assert_string_equal(figure_bytes(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(figure_duration(64500).text, "64.5 us");
    assert_string_equal(figure_duration(UINT64_C(30) * 24 * 3600 * 1000000000).text, "720 h");
    assert_string_equal(figure_count(123456789).text, "123M");
    assert_string_equal(figure_percent(99999, 100000).text, "99.9%");
    assert_string_equal(figure_percent(0, 0).text, "-");
}

static void a_dictionary_keeps_its_values_in_place_and_in_order(void **state) {
    (void)state;
    dictionary table = {0};
    const char *first = dictionary_intern(&table, "first");
    for (uint32_t key = 0; key < 10000; key++)
        *(uint32_t *)dictionary_get(&table, &key, sizeof key, sizeof key) = 3 * key;
    assert_ptr_equal(dictionary_intern(&table, "first"), first);
    assert_null(dictionary_find(&table, "firs", 4));
    const uint32_t *value = dictionary_first(&table);
    for (uint32_t key = 0; key < 10000; key++) {
        value = dictionary_next(value);
        assert_ptr_equal(dictionary_find(&table, &key, sizeof key), value);
        assert_int_equal(*value, 3 * key);
    }
    assert_null(dictionary_next(value));
    dictionary_release(&table);
}

static void timelines_add_up_whichever_comes_first(void **state) {
    (void)state;
    const snapshot_point brief[] = {{.time_ns = 1024, .live = {5}}};
    const snapshot_point lengthy[] = {{.time_ns = 2048, .live = {10}},
                                      {.time_ns = 4096, .live = {1}}};
    static timeline_sum one, other;
    timeline_add(&one, brief, 1);
    timeline_add(&one, lengthy, 2);
    timeline_add(&other, lengthy, 2);
    timeline_add(&other, brief, 1);
    assert_int_equal(one.count, TIMELINE_STEPS);
    assert_memory_equal(one.points, other.points, sizeof one.points);
    for (size_t i = 0; i < one.count; i++) {
        uint64_t time = one.points[i].time_ns;
        assert_int_equal(one.points[i].live[KIND_DEVICE], time <= 1024   ? 15
                                                          : time <= 2048 ? 10
                                                                         : 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_shortened),
        cmocka_unit_test(a_symbol_too_long_to_demangle_keeps_its_scopes),
        cmocka_unit_test(cython_names_read_as_python),
        cmocka_unit_test(any_text_gives_a_bounded_name),
        cmocka_unit_test(lookalikes_are_the_users),
        cmocka_unit_test(wrappers_are_known_by_name_or_by_file),
        cmocka_unit_test(figures_round_as_people_expect),
        cmocka_unit_test(a_dictionary_keeps_its_values_in_place_and_in_order),
        cmocka_unit_test(timelines_add_up_whichever_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
