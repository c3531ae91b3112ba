/* The dynamic loader answers as it did, and other preloaded libraries go on working. */
#include <link.h>

#include "tests/preload/plugins/allocator.h"
#include "tests/preload/scenario.h"

#define LOADER_SCENARIO(id, ...) SCENARIO(id, .starts_itself = true, .simulated = true, __VA_ARGS__)

typedef void *asking_function(void *handle, const char *name);

static const char *file_of(const void *address) {
    Dl_info where;
    if (!address)
        return "nothing";
    CHECK(dladdr(address, &where));
    const char *slash = strrchr(where.dli_fname, '/');
    const char *name = slash ? slash + 1 : where.dli_fname;
    return strcmp(name, "libpoolshim.so") ? name : "libcuda.so.1";
}

/* A miss leaves an error that names the symbol, once; a hit clears any earlier one. */
static void *describe_answer(asking_function *ask, void *handle, const char *name) {
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    void *answer = ask(handle, name);
    const char *error = dlerror();
    CHECK(answer ? !error : error && strstr(error, "undefined symbol") && strstr(error, name));
    CHECK(!dlerror());
    NOTE("%s is in %s", name, file_of(answer));
    return answer;
}

static void *follow_the_chain(void *chained) {
    for (int i = 0; i < 200; i++)
        EQUAL(((int (*)(void))chained)(), 321);
    return NULL;
}

static void check_chain(void) {
    pthread_t threads[4];
    EQUAL(((int (*)(void))symbol(RTLD_DEFAULT, "chained_from_constructor"))(), 32);
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(follow_the_chain, symbol(RTLD_NEXT, "chained"));
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
    EXPECT("reports 0");
}

LOADER_SCENARIO(next_chain_behind_the_shim, .preload = "SHIM chain1 chain2 chain3") {
    check_chain();
}

LOADER_SCENARIO(next_chain_around_the_shim, .preload = "chain1 chain2 SHIM chain3") {
    check_chain();
}

static void ask_everything(void *plugin, const char *asker) {
    static const char *const names[] = {"asker_own",       "malloc",        "no_such_symbol",
                                        "cuMemAlloc_v2",   "cuMemFreeHost", "cuGetProcAddress_v2",
                                        "cuMemcpyDtoH_v2", "cuNonsense",    "cu"};
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, plugin, dlopen(NULL, RTLD_NOW),
                       dlopen("libc.so.6", RTLD_NOW)};
    asking_function *ask = symbol(plugin, asker);
    for (size_t handle = 0; handle < COUNT(handles); handle++) {
        NOTE("%s, handle %zu:", asker, handle);
        for (size_t i = 0; i < COUNT(names); i++)
            describe_answer(ask, handles[handle], names[i]);
    }
}

static void ask_both_ways(const char *name) {
    void *plugin = open_plugin(name, RTLD_LOCAL);
    ask_everything(plugin, "ask");
    ask_everything(plugin, "ask_as_an_old_binary");
}

LOADER_SCENARIO(lookups_with_no_driver_loaded) {
    ask_both_ways("asker.so");
    CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    EXPECT("reports 0");
}

LOADER_SCENARIO(lookups_with_a_local_driver) {
    start_cuda();
    ask_both_ways("asker.so");
    ask_both_ways("asker_linked.so");
}

LOADER_SCENARIO(lookups_with_a_global_driver) {
    CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL));
    ask_both_ways("asker.so");
}

LOADER_SCENARIO(both_dlsym_versions_are_hooked) {
    void *plugin = open_plugin("asker_linked.so", RTLD_LOCAL);
    start_cuda();
    for (int round = 0; round < 4; round++) {
        asking_function *ask = symbol(plugin, round % 2 ? "ask" : "ask_as_an_old_binary");
        CHECK(ask(round / 2 ? driver_library : RTLD_DEFAULT, "cuMemAlloc_v2") == cu.MemAlloc);
    }
}

static void check_namesake(void *plugin, void *handle) {
    int (*found)(void) = describe_answer(symbol(plugin, "ask"), handle, "cuMemAlloc_v2");
    CHECK(found && found() == 4242);
}

LOADER_SCENARIO(namesake_is_left_alone) {
    void *plugin = open_plugin("namesake.so", RTLD_LOCAL);
    check_namesake(plugin, plugin);
    check_namesake(plugin, RTLD_DEFAULT);
    start_cuda();
    check_namesake(plugin, plugin);
    check_namesake(plugin, RTLD_DEFAULT);
}

static int interposed(const char *name) {
    return *(_Atomic int *)symbol(RTLD_DEFAULT, name);
}

static void allocate_by_direct_link(void) {
    void *plugin = open_plugin("linked.so", RTLD_GLOBAL);
    __typeof__(cu.MemAlloc) allocating = symbol(plugin, "linked_allocate");
    __typeof__(cu.MemFree) freeing = symbol(plugin, "linked_free");
    start_cuda();
    for (size_t i = 0; i < 10; i++) {
        CUdeviceptr block;
        OK(allocating(&block, i % 2 ? MIB : 96 * MIB));
        OK(freeing(block));
    }
    poolshim_flush_device();
    EXPECT("account kind=device : calls=10 hits=8 frees=10");
}

LOADER_SCENARIO(interposer_behind_sees_the_real_calls, .preload = "SHIM interposer") {
    allocate_by_direct_link();
    CHECK((interposed("interposed_allocations") < 5) == is_caching());
    EQUAL(interposed("interposed_allocations"),
          counter("cuMemAlloc_v2") + counter("cuMemAllocFromPoolAsync"));
    EQUAL(interposed("interposed_frees"), interposed("interposed_allocations"));
}

LOADER_SCENARIO(interposer_ahead_sees_the_programs_calls, .preload = "interposer SHIM") {
    allocate_by_direct_link();
    EQUAL(interposed("interposed_allocations"), 10);
    EQUAL(interposed("interposed_frees"), 10);
}

LOADER_SCENARIO(dlsym_wrapper_behind, .preload = "SHIM dlsym_wrapper") {
    start_cuda();
    warm(POOLSHIM_DEVICE, MIB);
    warm(POOLSHIM_DEVICE, MIB);
    CHECK(dlsym(driver_library, "known_only_to_the_wrapper"));
    EXPECT("account kind=device : calls=2 hits=1");
}

/* It goes straight to glibc, so the shim sees only what is linked directly. */
LOADER_SCENARIO(dlsym_wrapper_ahead, .preload = "dlsym_wrapper SHIM") {
    allocate_by_direct_link();
    warm(POOLSHIM_PINNED, MIB);
}

static void check_other_allocator(void) {
    start_cuda();
    warm(POOLSHIM_DEVICE, MIB);
    COMPARE(((__typeof__(&allocator_calls))symbol(RTLD_DEFAULT, "allocator_calls"))(), >, 0);
    EXPECT("reports 1");
}

LOADER_SCENARIO(allocator_ahead, .preload = "allocator SHIM") {
    check_other_allocator();
}

LOADER_SCENARIO(allocator_behind, .preload = "SHIM allocator") {
    check_other_allocator();
}

/* An empty library of that name stands in for one that is not installed. */
LOADER_SCENARIO(libunwind_is_unusable, .preload = "SHIM not_libunwind") {
    start_cuda();
    warm(POOLSHIM_DEVICE, MIB);
    warm(POOLSHIM_DEVICE, MIB);
    EXPECT("stderr 1 libunwind.so.8");
    EXPECT("account kind=device : calls=2 hits=1");
}

static void allocate_once(void) {
    warm(POOLSHIM_DEVICE, 1000);
}

LOADER_SCENARIO(exceptions_use_the_hosts_unwinder) {
#ifndef HAS_CPP_PLUGIN
    skip("needs a C++ compiler");
#endif
    start_cuda();
    warm(POOLSHIM_DEVICE, 2000);
    void *plugin = open_plugin("thrower.so", RTLD_LOCAL);
    CHECK(((bool (*)(void (*)(void)))symbol(plugin, "throw_after"))(allocate_once));
    CHECK(strstr(file_of(((void *(*)(void))symbol(plugin, "unwinder_in_use"))()), "libgcc_s"));
    allocate_once();
    EXPECT("sites tag=thrown : calls=1 bytes=1000");
}

static void *load_and_unload(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    for (int i = 0; i < 100; i++) {
        void *plugin = open_plugin("linked.so", RTLD_LOCAL);
        CUdeviceptr block;
        OK(((__typeof__(cu.MemAlloc))symbol(plugin, "cuMemAlloc_v2"))(&block, 1000));
        OK(cu.MemFree(block));
        OK(dlclose(plugin));
    }
    return unused;
}

/* The loader's lock and the shim's must never be taken in both orders. */
LOADER_SCENARIO(libraries_come_and_go_while_threads_allocate) {
    pthread_t threads[4];
    start_cuda();
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(load_and_unload, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
    EXPECT("sites : calls=400 frees=400");
}
