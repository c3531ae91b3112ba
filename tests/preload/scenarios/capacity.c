/* Whatever fits without the shim fits with it. */
#include "tests/preload/scenario.h"
#include "tests/sim/kernels.h"

/* The driver keeps a little of what it calls free, and the shim's stream costs some. */
#define SLACK (16 * MIB)
#define IDLE_BLOCK (32 * MIB)
#define WANTED (256 * MIB)

enum { MAX_BLOCKS = 512 };

typedef struct {
    CUdeviceptr addresses[MAX_BLOCKS];
    size_t count;
} hoard;

static void take(hoard *blocks, size_t size, size_t count) {
    CHECK(blocks->count + count <= MAX_BLOCKS);
    while (count--)
        blocks->addresses[blocks->count++] = device_block(size);
}

static void take_the_rest(hoard *blocks) {
    for (size_t left; (left = truly_free() / (2 * MIB) * (2 * MIB)) > SLACK;) {
        CHECK(blocks->count < MAX_BLOCKS);
        if (raw.MemAlloc(&blocks->addresses[blocks->count], left - SLACK / 2))
            OK(raw.MemAlloc(&blocks->addresses[blocks->count], left / 2));
        blocks->count++;
    }
}

static void give_back(hoard *blocks) {
    while (blocks->count)
        OK(cu.MemFree(blocks->addresses[--blocks->count]));
}

static size_t idle_block_count(void) {
    return (card_size() / 8 < 2 * GIB ? card_size() / 8 : 2 * GIB) / IDLE_BLOCK;
}

static void fill_the_cache(void) {
    hoard idle = {0};
    take(&idle, IDLE_BLOCK, idle_block_count());
    take(&idle, 4 * KIB, 100);
    give_back(&idle);
    if (is_caching())
        COMPARE(stats(POOLSHIM_DEVICE).idle_bytes, >=, idle_block_count() * IDLE_BLOCK);
}

SCENARIO(workspace_sized_from_free_memory, .whole_card = true) {
    size_t before = reported_free();
    fill_the_cache();
    size_t available = reported_free();
    COMPARE(available + SLACK, >=, before);
    COMPARE(available, <=, before + SLACK);
    CUdeviceptr workspace = device_block(available - SLACK);
    check_usable(workspace + available - SLACK - MIB, MIB);
    COMPARE(reported_free(), <=, 2 * SLACK);
    OK(cu.MemFree(workspace));
    COMPARE(reported_free() + SLACK, >=, before);
}

SCENARIO(failed_request_holds_nothing, .whole_card = true) {
    size_t before = truly_free();
    CUdeviceptr block;
    size_t pitch;
    fill_the_cache();
    EQUAL(cu.MemAlloc(&block, before + GIB), CUDA_ERROR_OUT_OF_MEMORY);
    COMPARE(truly_free() + SLACK, >=, before);
    EQUAL(cu.MemAllocPitch(&block, &pitch, MIB, before / MIB + 1024, 4), CUDA_ERROR_OUT_OF_MEMORY);
    COMPARE(truly_free() + SLACK, >=, before);
    OK(cu.CtxSynchronize());
    warm(POOLSHIM_DEVICE, MIB);
}

/* A pool reserves 32 MiB at a time, so it cannot have the end of the card. */
SCENARIO(last_megabytes_can_be_had, .whole_card = true) {
    hoard ballast = {0}, small = {0};
    CUdeviceptr spare;
    OK(raw.MemAlloc(&spare, 20 * MIB));
    take_the_rest(&ballast);
    OK(raw.MemFree(spare));
    take(&small, 2 * MIB, 8);
    take(&small, 4 * KIB, 8);
    give_back(&small);
    give_back(&ballast);
}

/* Each block that stays pins a chunk of the pool; what is reported free must still be there. */
SCENARIO(scattered_survivors, .whole_card = true, .skip = "mempool") {
    const size_t most_stranded = is_variant("auto") || is_variant("ordered") ? 128 * MIB : 0;
    size_t before = reported_free();
    hoard kept = {0}, dropped = {0};
    for (int i = 0; i < 32; i++) {
        take(&kept, 2 * MIB, 1);
        take(&dropped, 10 * MIB, 3);
    }
    give_back(&dropped);
    size_t available = reported_free();
    COMPARE(available + kept.count * 2 * MIB + most_stranded + SLACK, >=, before);
    take(&kept, available - SLACK, 1);
    give_back(&kept);
}

static CUresult want_device(void) {
    CUdeviceptr block;
    CUresult status = cu.MemAlloc(&block, WANTED);
    return status ? status : cu.MemFree(block);
}

static CUresult want_pitched(void) {
    CUdeviceptr block;
    size_t pitch;
    CUresult status = cu.MemAllocPitch(&block, &pitch, MIB, WANTED / MIB, 4);
    return status ? status : cu.MemFree(block);
}

static CUresult want_async_from(const driver_calls *calls) {
    CUdeviceptr block;
    CUresult status = calls->MemAllocAsync(&block, WANTED, NULL);
    return status ? status : calls->MemFreeAsync(block, NULL);
}

static CUresult want_async(void) {
    return want_async_from(&cu);
}

static CUresult want_async_per_thread(void) {
    return want_async_from(&per_thread);
}

static CUresult want_managed(void) {
    CUdeviceptr block;
    CUresult status = cu.MemAllocManaged(&block, WANTED, CU_MEM_ATTACH_GLOBAL);
    return status ? status : cu.MemFree(block);
}

static CUresult want_array(void) {
    CUarray array;
    CUresult status =
        cu.ArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){8192, 8192, CU_AD_FORMAT_FLOAT, 1});
    return status ? status : cu.ArrayDestroy(array);
}

static const CUDA_ARRAY3D_DESCRIPTOR volume = {512, 512, 256, CU_AD_FORMAT_FLOAT, 1, 0};

static CUresult want_volume(void) {
    CUarray array;
    CUresult status = cu.Array3DCreate(&array, &volume);
    return status ? status : cu.ArrayDestroy(array);
}

static CUresult want_mipmaps(void) {
    CUmipmappedArray array;
    CUresult status = cu.MipmappedArrayCreate(&array, &volume, 2);
    return status ? status : cu.MipmappedArrayDestroy(array);
}

static CUresult want_physical(void) {
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    CUresult status = cu.MemCreate(&handle, WANTED, &where, 0);
    return status ? status : cu.MemRelease(handle);
}

static CUresult want_module(void) {
    CUmodule module;
    CUdeviceptr global;
    CUresult status = cu.ModuleLoadData(&module, BALLAST_PTX);
    if (!status)
        status = cu.ModuleGetGlobal(&global, NULL, module, "ballast");
    return status ? status : cu.ModuleUnload(module);
}

static CUresult want_context(void) {
    CUcontext context;
    CUresult status = cu.CtxCreate(&context, 0, 0);
    return status ? status : cu.CtxDestroy(context);
}

static CUresult want_local_memory(void) {
    void *word = pinned_block(sizeof(uint32_t));
    CUresult status =
        cu.LaunchKernel(kernel("spill"), 1, 1, 1, 1, 1, 1, 0, NULL, &(void *){&word}, NULL);
    OK(cu.MemFreeHost(word));
    return status;
}

/* The card is full, and all that could be had lies idle in the cache. */
SCENARIO(every_allocator_flushes_and_retries, .whole_card = true, .own_process = true) {
    static const struct {
        const char *name;
        CUresult (*want)(void);
    } wishes[] = {{"device", want_device},     {"pitched", want_pitched},
                  {"async", want_async},       {"per-thread", want_async_per_thread},
                  {"managed", want_managed},   {"array", want_array},
                  {"volume", want_volume},     {"mipmaps", want_mipmaps},
                  {"physical", want_physical}, {"module", want_module},
                  {"context", want_context},   {"launch", want_local_memory}};
    hoard ballast = {0}, idle = {0};
    take(&idle, IDLE_BLOCK, idle_block_count());
    take_the_rest(&ballast);
    give_back(&idle);
    for (size_t i = 0; i < COUNT(wishes); i++) {
        take(&idle, IDLE_BLOCK, idle_block_count() - 1);
        give_back(&idle);
        if (is_caching())
            COMPARE(truly_free(), <, 64 * MIB);
        CUresult status = wishes[i].want();
        if (status)
            fail(__FILE__, __LINE__, "%s returned %d", wishes[i].name, status);
        OK(cu.CtxSynchronize());
    }
}

/* A real graph is too small to be sure of running out. */
SCENARIO(graph_instantiation_flushes_and_retries, .simulated = true) {
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec executable;
    CUdeviceptr rest;
    hoard idle = {0};
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cu.StreamEndCapture(stream, &graph));
    take(&idle, IDLE_BLOCK, 4);
    OK(raw.MemAlloc(&rest, truly_free()));
    EQUAL(cu.GraphInstantiateWithFlags(&executable, graph, 0), CUDA_ERROR_OUT_OF_MEMORY);
    give_back(&idle);
    OK(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    OK(raw.MemFree(rest));
}

SCENARIO(another_context_holds_the_idle_memory, .simulated = true) {
    CUcontext other;
    OK(cu.CtxCreate(&other, 0, 0));
    size_t before = reported_free();
    fill_the_cache();
    OK(cu.CtxSetCurrent(primary));
    COMPARE(reported_free() + SLACK, >=, before);
    warm(POOLSHIM_DEVICE, before - SLACK);
}

SCENARIO(pinned_memory_runs_out, .simulated = true, .environment = "SIM_PINNED_MIB=200") {
    CUdeviceptr block;
    warm(POOLSHIM_PINNED, 60 * MIB);
    warm(POOLSHIM_PINNED, 100 * MIB);
    warm(POOLSHIM_PINNED, 198 * MIB - 5);
    SAME(allocate(POOLSHIM_PINNED, &block, 200 * MIB));
    EQUAL(counter("pinned_blocks"), 1); /* the helpers' own */
}

SCENARIO(registering_needs_the_idle_pinned_memory, .simulated = true,
         .environment = "SIM_PINNED_MIB=200") {
    static char buffer[150 * MIB];
    warm(POOLSHIM_PINNED, 100 * MIB);
    keep_busy(BRIEFLY);
    OK(cu.MemHostRegister(buffer, sizeof buffer, 0));
    EQUAL(cu.MemHostRegister(buffer, sizeof buffer, 0), CUDA_ERROR_OUT_OF_MEMORY);
}

SCENARIO(refused_call_gives_back_pinned_memory_but_never_waits, .own_process = true,
         .whole_card = true) {
    device_block(truly_free() - WANTED / 2);
    warm(POOLSHIM_PINNED, 4 * MIB);
    EQUAL(want_array(), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(stats(POOLSHIM_PINNED).idle_bytes, 0);
    warm(POOLSHIM_PINNED, 4 * MIB);
    OK(cu.CtxSynchronize());
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    EQUAL(want_array(), CUDA_ERROR_OUT_OF_MEMORY);
    SAME(has_finished(busy));
    let_go(busy);
}

SCENARIO(free_memory_is_steady_while_blocks_expire, .whole_card = true,
         .environment = "POOLSHIM_IDLE_TIME=100ms") {
    size_t before = reported_free();
    for (int round = 0; round < 4; round++) {
        warm(POOLSHIM_DEVICE, 48 * MIB);
        warm(POOLSHIM_DEVICE, GIB);
        for (double end = seconds() + 0.25; seconds() < end;)
            COMPARE(llabs((long long)(reported_free() - before)), <=, SLACK);
    }
}

SCENARIO(pool_block_freed_in_a_stream_can_be_had_again, .own_process = true, .whole_card = true) {
    CUstream stream = new_stream();
    size_t nearly_all = truly_free() - SLACK;
    OK(cu.MemFreeAsync(device_block(60 * MIB), stream));
    OK(cu.StreamSynchronize(stream));
    device_block(nearly_all);
}

static void *churn_large_blocks(void *seed) {
    uint64_t random = (uintptr_t)seed;
    OK(cu.CtxSetCurrent(primary));
    for (double end = seconds() + 2; seconds() < end;)
        OK(cu.MemFree(device_block((100 + 2 * random_below(&random, 95)) * MIB)));
    return NULL;
}

/* They never need more than 864 MiB, but keep flushing each other's idle blocks. */
SCENARIO(threads_churn_on_a_nearly_full_card, .own_process = true, .whole_card = true,
         .stress = true, .only = "bare native", .environment = "POOLSHIM_MAX_WASTE=0%") {
    pthread_t threads[3];
    device_block(truly_free() - 880 * MIB);
    for (uintptr_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(churn_large_blocks, (void *)(i + 1));
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
}

SCENARIO(as_many_blocks_fit, .simulated = true, .environment = "SIM_MEMORY_MIB=1024",
         .skip = "mempool") {
    static const size_t sizes[] = {MIB, 2 * MIB, 16 * MIB, 100 * MIB};
    static CUdeviceptr blocks[1024];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t count = 0;
        while (!cu.MemAlloc(&blocks[count], sizes[i]))
            count++;
        SAME(count);
        while (count)
            OK(cu.MemFree(blocks[--count]));
    }
}
