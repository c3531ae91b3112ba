/* Every way of reaching the driver is seen, and each call is counted once. */
#include "tests/preload/scenario.h"

typedef CUresult old_lookup_function(const char *, void **, int, cuuint64_t);

static void check_pair_is_counted_once(void *allocating, void *freeing) {
    uint64_t before = stats(POOLSHIM_DEVICE).calls;
    CUdeviceptr block;
    OK(((__typeof__(cu.MemAlloc))allocating)(&block, 4 * MIB));
    EQUAL(stats(POOLSHIM_DEVICE).live_count, is_preloaded());
    OK(((__typeof__(cu.MemFree))freeing)(block));
    EQUAL(stats(POOLSHIM_DEVICE).live_count, 0);
    EQUAL(stats(POOLSHIM_DEVICE).calls - before, is_preloaded());
}

SCENARIO(route_dlsym) {
    check_pair_is_counted_once(symbol(driver_library, "cuMemAlloc_v2"),
                               symbol(driver_library, "cuMemFree_v2"));
}

SCENARIO(route_linked_plugin) {
    void *plugin = open_plugin("linked.so", RTLD_LOCAL);
    check_pair_is_counted_once(symbol(plugin, "linked_allocate"), symbol(plugin, "linked_free"));
    check_pair_is_counted_once(symbol(plugin, "cuMemAlloc_v2"), symbol(plugin, "cuMemFree_v2"));
    OK(dlclose(plugin));
}

static void check_old_lookup(old_lookup_function *lookup, int version, cuuint64_t flags) {
    void *allocating, *freeing;
    OK(lookup("cuMemAlloc", &allocating, version, flags));
    OK(lookup("cuMemFree", &freeing, version, flags));
    check_pair_is_counted_once(allocating, freeing);
}

SCENARIO(route_get_proc_address) {
    static const int versions[] = {3020, 7000, 11030, 11080, 12000};
    void *old, *older, *newer, *allocating, *freeing;
    OK(cu.GetProcAddress("cuGetProcAddress", &old, 11030, 0, NULL));
    OK(((old_lookup_function *)old)("cuGetProcAddress", &older, 11030, 0));
    OK(((old_lookup_function *)old)("cuGetProcAddress", &newer, 12000, 0));
    for (size_t i = 0; i < COUNT(versions); i++)
        for (cuuint64_t flags = 0; flags <= 2; flags++) {
            check_old_lookup(older, versions[i], flags);
            check_old_lookup(symbol(driver_library, "cuGetProcAddress"), versions[i], flags);
            OK(((lookup_function *)newer)("cuMemAlloc", &allocating, versions[i], flags, NULL));
            OK(((lookup_function *)newer)("cuMemFree", &freeing, versions[i], flags, NULL));
            check_pair_is_counted_once(allocating, freeing);
        }
}

/* Which exported variant of the name this is, by dlsym's answers. */
static const char *variant_of(const char *name, const void *function) {
    static const char *const suffixes[] = {"", "_v2", "_v3", "_v4", "_ptsz", "_v2_ptsz"};
    for (size_t i = 0; function && i < COUNT(suffixes); i++) {
        char exported[64];
        snprintf(exported, sizeof exported, "%s%s", name, suffixes[i]);
        if (dlsym(driver_library, exported) == function)
            return suffixes[i];
    }
    return function ? "?" : "-";
}

static void describe_lookup(const char *name, int version, cuuint64_t flags) {
    void *function = NULL;
    CUdriverProcAddressQueryResult result = 9;
    CUresult status = cu.GetProcAddress(name, &function, version, flags, &result);
    printf(" %d:%d/%d/%s", version, status, status ? 0 : result, variant_of(name, function));
}

SCENARIO(lookups_give_the_matching_variant) {
    static const char *const names[] = {
        "cuMemAlloc",   "cuMemFreeAsync",   "cuStreamBeginCapture",    "cuLaunchKernel",
        "cuCtxDestroy", "cuGetProcAddress", "cuDevicePrimaryCtxReset", "cuIpcOpenMemHandle",
        "cuCtxCreate",  "cuMemAlloc_v2",    "cuNoSuchFunction"};
    static const int versions[] = {7000, 10000, 10010, 11030, 12000, 99000};
    for (size_t i = 0; i < COUNT(names); i++)
        for (cuuint64_t flags = 0; flags <= 2; flags += 2) {
            printf("%s flags %d", names[i], (int)flags);
            for (size_t j = 0; j < COUNT(versions); j++)
                describe_lookup(names[i], versions[j], flags);
            putchar('\n');
        }
}

SCENARIO(lookups_leave_the_rest_alone) {
    void *function, *unhooked;
    CHECK(cu.MemcpyDtoH == raw.MemcpyDtoH);
    CHECK(dlsym(driver_library, "cuMemAlloc") == unhooked_dlsym(driver_library, "cuMemAlloc"));
    OK(cu.GetProcAddress("cuMemAlloc", &function, 3010, 0, NULL));
    OK(raw.GetProcAddress("cuMemAlloc", &unhooked, 3010, 0, NULL));
    CHECK(function == unhooked);
    CHECK((cu.MemAlloc != raw.MemAlloc) == is_preloaded());
}

static void allocate_by_every_call(void) {
    CUdeviceptr block;
    size_t pitch;
    void *pointer;
    warm(POOLSHIM_DEVICE, 4 * MIB);
    OK(cu.MemAllocPitch(&block, &pitch, 1000, 100, 4));
    OK(cu.MemFree(block));
    warm(POOLSHIM_PINNED, 2 * MIB);
    OK(cu.MemAllocHost(&pointer, 64 * KIB));
    OK(cu.MemFreeHost(pointer));
}

SCENARIO(report_has_the_right_counts, .own_process = true, .skip = "ordered") {
    CUdeviceptr block;
    for (int i = 0; i < 50; i++)
        allocate_by_every_call();
    device_block(12345);
    OK(cu.MemAllocAsync(&block, 1000, NULL));
    OK(cu.MemFreeAsync(block, NULL));
    OK(per_thread.MemAllocAsync(&block, 1000, NULL));
    OK(cu.MemAllocManaged(&block, 3000, CU_MEM_ATTACH_GLOBAL));
    OK(cu.MemFree(block));
    EXPECT("reports 1");
    EXPECT("account kind=device : calls=101 hits=98 frees=100 live_bytes=12345 bytes=%d",
           50 * (4194304 + 102400) + 12345);
    EXPECT(
        "account kind=pinned : calls=100 hits=98 frees=100 live_bytes=0 peak_live_bytes=2097152");
    EXPECT("sites kind=device : calls=101 hits=98 live_blocks=1");
    EXPECT("sites kind=async : calls=2 frees=1 live_bytes=1000");
    EXPECT("sites kind=managed : calls=1 frees=1 bytes=3000");
    if (is_caching())
        EXPECT("account kind=device backing=%s : rows=1",
               is_variant("native") ? "native" : "mempool");
}

/* As under Nsight Compute. */
SCENARIO(lookups_give_other_entry_points, .simulated = true, .environment = "SIM_PROFILED=1") {
    CHECK(raw.MemAlloc != unhooked_dlsym(driver_library, "cuMemAlloc_v2"));
    check_pair_is_counted_once(cu.MemAlloc, cu.MemFree);
    check_pair_is_counted_once(cu.MemAlloc, symbol(driver_library, "cuMemFree_v2"));
    check_pair_is_counted_once(symbol(driver_library, "cuMemAlloc_v2"), cu.MemFree);
    CUdeviceptr block;
    OK(per_thread.MemAllocAsync(&block, MIB, NULL));
    OK(per_thread.MemFreeAsync(block, NULL));
    warm(POOLSHIM_PINNED, MIB);
    OK(cu.DevicePrimaryCtxReset(0));
    EQUAL(stats(POOLSHIM_DEVICE).idle_bytes + stats(POOLSHIM_PINNED).idle_bytes, 0);
    EXPECT("account kind=device : calls=3 hits=2");
    EXPECT("account kind=pinned : calls=1 frees=1");
    EXPECT("sites kind=async : calls=1 frees=1");
}

/* The usual way: the handle is released at once, and the mapping keeps the memory. */
SCENARIO(virtual_memory_is_counted_until_unmapped, .own_process = true, .only = "bare auto") {
    const size_t size = 4 * MIB;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUdeviceptr start;
    OK(cu.MemAddressReserve(&start, 3 * size, 0, 0, 0));
    for (size_t i = 0; i < 3; i++) {
        CUmemGenericAllocationHandle handle;
        OK(cu.MemCreate(&handle, size, &where, 0));
        OK(cu.MemMap(start + i * size, size, 0, handle, 0));
        OK(cu.MemRelease(handle));
    }
    OK(cu.MemUnmap(start, 2 * size));
    EXPECT("sites kind=virtual : calls=3 frees=2 live_bytes=%zu", size);
}

SCENARIO(hits_never_reach_the_driver, .simulated = true, .skip = "bare observe") {
    allocate_by_every_call();
    uint64_t before = counter("cuMemAlloc_v2") + counter("cuMemAllocFromPoolAsync") +
                      counter("cuMemHostAlloc") + counter("cuMemAllocHost_v2");
    for (int i = 0; i < 100; i++)
        allocate_by_every_call();
    EQUAL(counter("cuMemAlloc_v2") + counter("cuMemAllocFromPoolAsync") +
              counter("cuMemHostAlloc") + counter("cuMemAllocHost_v2"),
          before);
    EQUAL(counter("pool_blocks"), is_variant("native") ? 0 : 2);
}

static void check_native_fallback(void) {
    for (int i = 0; i < 10; i++)
        warm(POOLSHIM_DEVICE, 4 * MIB);
    EQUAL(stats(POOLSHIM_DEVICE).fallback_in_use, 1);
    EXPECT("account kind=device backing=native : calls=10 hits=9");
}

SCENARIO(device_without_pools, .simulated = true, .environment = "SIM_POOLS=0", .only = "auto") {
    check_native_fallback();
}

SCENARIO(pool_cannot_be_created, .simulated = true, .only = "auto",
         .environment = "SIM_FAIL=cuMemPoolCreate:0:801") {
    check_native_fallback();
}

static void check_nothing_is_cached(void) {
    for (int i = 0; i < 10; i++)
        allocate_by_every_call();
    EQUAL(counter("cuMemAlloc_v2") + counter("cuMemAllocPitch_v2"), 20);
    EQUAL(counter("device_blocks") + counter("pool_blocks"), 0);
    EQUAL(counter("pinned_blocks"), 1); /* the helpers' own */
}

SCENARIO(mode_off, .simulated = true, .environment = "POOLSHIM_MODE=off", .only = "auto") {
    check_nothing_is_cached();
    EXPECT("reports 0");
}

SCENARIO(mode_observe, .simulated = true, .own_process = true, .only = "observe") {
    check_nothing_is_cached();
}

SCENARIO(off_under_compute_sanitizer, .simulated = true, .only = "auto",
         .environment = "NV_SANITIZER_INJECTION_PORT_BASE=49152") {
    check_nothing_is_cached();
    EXPECT("stderr 1 Compute Sanitizer");
}

SCENARIO(bad_setting_is_named, .simulated = true, .only = "auto",
         .environment = "POOLSHIM_BACKING=sideways") {
    warm(POOLSHIM_DEVICE, MIB);
    warm(POOLSHIM_DEVICE, MIB);
    EXPECT("stderr 1 POOLSHIM_BACKING");
    EXPECT("account kind=device backing=mempool : hits=1");
}

SCENARIO(no_device, .simulated = true, .starts_itself = true, .environment = "SIM_DEVICES=0") {
    CUdeviceptr block;
    fetch_driver_calls();
    SAME(cu.MemAlloc(&block, MIB));
    SAME(cu.Init(0));
    SAME(cu.MemAlloc(&block, MIB));
    SAME(cu.MemFree(0));
}
