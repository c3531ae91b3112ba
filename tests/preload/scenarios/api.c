/* poolshim.h. */
#include "tests/preload/scenario.h"

#define API_SCENARIO(id, ...) SCENARIO(id, .skip = "bare observe", __VA_ARGS__)

static void check_not_loaded(void) {
    poolshim_stats figures;
    CUmemoryPool pool;
    void *pointer;
    const poolshim_status statuses[] = {
        poolshim_tag_push("tag"),
        poolshim_tag_pop(),
        poolshim_get_stats(POOLSHIM_DEVICE, &figures, sizeof figures),
        poolshim_reset_peak(),
        poolshim_report(),
        poolshim_flush_device(),
        poolshim_flush_pinned(),
        poolshim_trim(0),
        poolshim_set_release_threshold(0),
        poolshim_get_pool(&pool),
        poolshim_malloc_async(&pointer, MIB, NULL, NULL, 0),
        poolshim_free_async(NULL, NULL),
        poolshim_malloc_persistent(&pointer, MIB, POOLSHIM_DEVICE, NULL, 0),
        poolshim_free_persistent(NULL),
        poolshim_reset(),
    };
    for (size_t i = 0; i < COUNT(statuses); i++)
        EQUAL(statuses[i], POOLSHIM_NOT_LOADED);
    CHECK(!dlerror());
}

SCENARIO(api_without_the_shim, .simulated = true, .only = "bare") {
    check_not_loaded();
}

SCENARIO(api_with_the_shim_off, .simulated = true, .only = "auto",
         .environment = "POOLSHIM_MODE=off") {
    check_not_loaded();
}

API_SCENARIO(api_statistics, .own_process = true, .simulated = true) {
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        CHECK(stats(memory).hit_rate == 0);
        warm(memory, 4 * MIB);
        warm(memory, 4 * MIB);
        warm(memory, 4 * MIB);
        obtain(memory, 1000);
        poolshim_stats now = stats(memory);
        CHECK(now.calls == 4 && now.hits == 2 && now.hit_rate == 0.5);
        EQUAL(now.allocated_bytes, 12 * MIB + 1000);
        CHECK(now.live_bytes == 1000 && now.live_count == 1 && now.persistent_bytes == 0);
        CHECK(now.peak_bytes == 4 * MIB && now.idle_bytes == 4 * MIB);
    }
    EQUAL(stats(POOLSHIM_DEVICE).configured_bytes, card_size() / 5);
    EQUAL(stats(POOLSHIM_DEVICE).fallback_in_use, is_variant("native"));
    OK(poolshim_reset_peak());
    EQUAL(stats(POOLSHIM_DEVICE).peak_bytes, 1000);
    EQUAL(stats(POOLSHIM_PINNED).peak_bytes, 1000);
    EXPECT("account kind=device : peak_live_bytes=4194304");
}

API_SCENARIO(api_statistics_for_older_and_newer_programs, .simulated = true) {
    struct {
        poolshim_stats known;
        uint64_t future;
    } newer;
    warm(POOLSHIM_DEVICE, MIB);
    memset(&newer, 0xff, sizeof newer);
    OK(poolshim_get_stats(POOLSHIM_DEVICE, &newer.known, offsetof(poolshim_stats, hits)));
    CHECK(newer.known.calls == 1 && newer.known.hits == UINT64_MAX);
    OK(poolshim_get_stats(POOLSHIM_DEVICE, (poolshim_stats *)&newer, sizeof newer));
    CHECK(newer.known.hits == 0 && newer.future == 0);
}

API_SCENARIO(api_bad_arguments) {
    poolshim_stats figures;
    void *pointer, *own = pointer_to(device_block(MIB));
    const poolshim_status statuses[] = {
        poolshim_tag_push(NULL),
        poolshim_tag_pop(),
        poolshim_get_stats(POOLSHIM_DEVICE, NULL, sizeof figures),
        poolshim_get_stats(7, &figures, sizeof figures),
        poolshim_get_pool(NULL),
        poolshim_malloc_async(NULL, MIB, NULL, NULL, 0),
        poolshim_malloc_async(&pointer, MIB, NULL, NULL, 0x80),
        poolshim_malloc_persistent(NULL, MIB, POOLSHIM_DEVICE, NULL, 0),
        poolshim_malloc_persistent(&pointer, MIB, 7, NULL, 0),
        poolshim_free_persistent(own),
        poolshim_free_persistent(&figures),
        poolshim_free_async(&figures, NULL),
    };
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != POOLSHIM_INVALID_ARGUMENT)
            fail(__FILE__, __LINE__, "call %zu returned %d", i, statuses[i]);
    OK(cu.MemFree(address_of(own)));
}

API_SCENARIO(api_out_of_memory, .simulated = true) {
    size_t before = truly_free();
    void *pointer;
    EQUAL(poolshim_malloc_async(&pointer, 2 * before, NULL, NULL, 0), POOLSHIM_OUT_OF_MEMORY);
    EQUAL(truly_free(), before);
    EQUAL(poolshim_malloc_persistent(&pointer, 2 * before, POOLSHIM_DEVICE, NULL, 0),
          POOLSHIM_OUT_OF_MEMORY);
    EQUAL(truly_free(), before);
}

static void *allocate_untagged(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    warm(POOLSHIM_DEVICE, 4000);
    return unused;
}

SCENARIO(api_tags_group_the_report, .own_process = true, .simulated = true, .skip = "bare") {
    char name[] = "outer";
    OK(poolshim_tag_push(name));
    name[0] = 'X';
    for (int i = 0; i < 6; i++) {
        if (i % 2)
            OK(poolshim_tag_push("inner"));
        warm(POOLSHIM_DEVICE, i % 2 ? 2000 : 1000);
        if (i % 2)
            OK(poolshim_tag_pop());
    }
    on_another_thread(allocate_untagged, NULL);
    OK(poolshim_tag_pop());
    warm(POOLSHIM_DEVICE, 4000);
    EXPECT("sites tag=outer : calls=3 bytes=3000");
    EXPECT("sites tag=outer/inner : calls=3 bytes=6000");
    EXPECT("sites tag=None : calls=2 bytes=8000");
}

API_SCENARIO(api_report_now, .own_process = true, .simulated = true) {
    warm(POOLSHIM_DEVICE, MIB);
    OK(poolshim_report());
    warm(POOLSHIM_DEVICE, MIB);
    EXPECT("reports 2");
    EXPECT("account kind=device : calls=2");
}

API_SCENARIO(api_flush_and_trim) {
    CUdeviceptr blocks[] = {device_block(4 * MIB), device_block(8 * MIB), device_block(16 * MIB)};
    CUdeviceptr staging = obtain(POOLSHIM_PINNED, MIB);
    OK(release(POOLSHIM_PINNED, staging));
    for (size_t i = 0; i < COUNT(blocks); i++)
        OK(cu.MemFree(blocks[i]));
    OK(poolshim_trim(20 * MIB));
    EQUAL(stats(POOLSHIM_DEVICE).idle_bytes, 16 * MIB);
    CHECK(!driver_knows(blocks[0]) && !driver_knows(blocks[1]) && driver_knows(blocks[2]));
    OK(poolshim_flush_device());
    CHECK(!driver_knows(blocks[2]) && driver_knows(staging));
    OK(poolshim_flush_pinned());
    CHECK(!driver_knows(staging));
    EQUAL(stats(POOLSHIM_DEVICE).idle_bytes + stats(POOLSHIM_PINNED).idle_bytes, 0);
}

API_SCENARIO(api_raw_pool, .own_process = true, .simulated = true) {
    CUmemoryPool pool;
    CUdeviceptr block;
    cuuint64_t threshold;
    OK(poolshim_get_pool(&pool));
    OK(poolshim_set_release_threshold(64 * MIB));
    OK(cu.MemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    EQUAL(threshold, 64 * MIB);
    OK(cu.MemAllocFromPoolAsync(&block, MIB, pool, NULL));
    check_usable(block, MIB);
    OK(cu.MemFreeAsync(block, NULL));
    CUipcMemHandle handle;
    block = device_block(MIB);
    OK(cu.IpcGetMemHandle(&handle, block));
    OK(cu.MemFree(block));
    OK(poolshim_flush_device());
    OK(cu.MemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
}

API_SCENARIO(api_stream_ordered_allocation) {
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    void *pointer;
    OK(poolshim_malloc_async(&pointer, MIB, busy.stream, NULL, 0));
    OK(launch_fill(busy.stream, address_of(pointer), MIB, 7));
    OK(poolshim_free_async(pointer, busy.stream));
    OK(poolshim_malloc_async(&pointer, MIB, busy.stream, "zeroed", POOLSHIM_ZERO));
    CHECK(!has_finished(busy));
    let_go(busy);
    EQUAL(mismatches(NULL, address_of(pointer), MIB, 0), 0);
    OK(poolshim_free_async(pointer, NULL));
    EQUAL(poolshim_free_async(pointer, NULL), POOLSHIM_INVALID_ARGUMENT);
}

API_SCENARIO(api_inside_a_capture) {
    CUstream stream = new_stream();
    uint32_t *wrong = memset(pinned_block(sizeof *wrong), 0, sizeof *wrong);
    CUgraph graph;
    CUgraphExec executable;
    void *pointer;
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(poolshim_malloc_async(&pointer, MIB, stream, "graph", POOLSHIM_ZERO));
    OK(launch_verify(stream, address_of(pointer), MIB, 0, wrong));
    OK(launch_fill(stream, address_of(pointer), MIB, 7));
    OK(poolshim_free_async(pointer, stream));
    CHECK(poolshim_reset() != POOLSHIM_OK);
    poolshim_flush_device();
    poolshim_flush_pinned();
    OK(cu.StreamEndCapture(stream, &graph));
    OK(poolshim_reset());
    OK(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < 2; i++)
        OK(cu.GraphLaunch(executable, stream));
    OK(cu.StreamSynchronize(stream));
    EQUAL(*wrong, 0);
    OK(cu.GraphExecDestroy(executable));
    OK(cu.GraphDestroy(graph));
    OK(cu.MemFreeHost(wrong));
    OK(cu.StreamDestroy(stream));
}

API_SCENARIO(api_reset_leaves_the_whole_card, .own_process = true, .whole_card = true) {
    void *block;
    size_t nearly_all = truly_free() - 256 * MIB;
    OK(poolshim_malloc_async(&block, GIB, new_stream(), NULL, 0));
    OK(poolshim_reset());
    device_block(nearly_all);
}

API_SCENARIO(api_reset_frees_only_its_own) {
    void *scratch, *kept[2];
    CUdeviceptr own = device_block(MIB), own_async;
    OK(cu.MemAllocAsync(&own_async, MIB, NULL));
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        OK(poolshim_malloc_persistent(&kept[memory], MIB, memory, "kept", 0));
        OK(launch_fill(NULL, address_of(kept[memory]), MIB, 7));
        OK(poolshim_free_persistent(kept[memory]));
        OK(poolshim_malloc_persistent(&kept[memory], MIB, memory, "kept", POOLSHIM_ZERO));
        EQUAL(stats(memory).persistent_bytes, MIB);
    }
    busy_stream busy = keep_busy(BRIEFLY);
    OK(poolshim_malloc_async(&scratch, MIB, busy.stream, NULL, 0));
    OK(launch_fill(busy.stream, address_of(scratch), MIB, 7));
    OK(poolshim_reset());
    CHECK(has_finished(busy) && !driver_knows(address_of(scratch)));
    let_go(busy);
    check_usable(own, MIB);
    check_usable(own_async, MIB);
    for (poolshim_memory memory = 0; memory < 2; memory++) {
        EQUAL(mismatches(NULL, address_of(kept[memory]), MIB, 0), 0);
        OK(poolshim_free_persistent(kept[memory]));
        EQUAL(stats(memory).persistent_bytes, 0);
    }
    OK(cu.MemFree(own));
    OK(cu.MemFreeAsync(own_async, NULL));
}

API_SCENARIO(api_is_the_first_use_of_cuda, .starts_itself = true, .simulated = true) {
    void *pointer;
    OK(poolshim_malloc_persistent(&pointer, 1000, POOLSHIM_DEVICE, "first", 0));
    start_cuda();
    check_usable(address_of(pointer), 1000);
    EXPECT("sites tag=first : live_bytes=1000");
    EXPECT("sites function=api_is_the_first_use_of_cuda : calls=1");
}

API_SCENARIO(api_without_pools, .simulated = true, .environment = "SIM_POOLS=0") {
    CUmemoryPool pool;
    void *pointer;
    EQUAL(poolshim_get_pool(&pool), POOLSHIM_NOT_SUPPORTED);
    OK(poolshim_malloc_async(&pointer, MIB, NULL, NULL, POOLSHIM_ZERO));
    EQUAL(mismatches(NULL, address_of(pointer), MIB, 0), 0);
    OK(poolshim_free_async(pointer, NULL));
    OK(poolshim_malloc_persistent(&pointer, MIB, POOLSHIM_DEVICE, NULL, 0));
}

API_SCENARIO(api_without_a_device, .starts_itself = true, .simulated = true,
             .environment = "SIM_DEVICES=0") {
    void *pointer;
    EQUAL(poolshim_malloc_async(&pointer, MIB, NULL, NULL, 0), POOLSHIM_CUDA_ERROR);
    EQUAL(stats(POOLSHIM_DEVICE).calls, 0);
}
