/* Many threads pass blocks to one another; each block carries a pattern that is verified before it
 * is freed. */
#include <stdatomic.h>

#include "tests/preload/scenario.h"

enum { THREADS = 16, SHELVES = 64 };

typedef struct {
    poolshim_memory memory;
    CUdeviceptr address; /* 0 for none */
    size_t size;
    uint32_t pattern;
} parcel;

static struct {
    pthread_mutex_t lock;
    parcel content;
} shelves[SHELVES];

static atomic_bool time_is_up;
static atomic_ulong blocks_verified;

static parcel swap_with_shelf(size_t shelf, parcel given) {
    OK(pthread_mutex_lock(&shelves[shelf].lock));
    parcel taken = shelves[shelf].content;
    shelves[shelf].content = given;
    OK(pthread_mutex_unlock(&shelves[shelf].lock));
    return taken;
}

static parcel pack(CUstream stream, uint64_t *seed) {
    parcel made = {.memory = random_below(seed, 8) == 0,
                   .size = random_size(seed, 256, is_simulated() ? 256 * KIB : 8 * MIB),
                   .pattern = (uint32_t)random_below(seed, UINT32_MAX)};
    made.address = obtain(made.memory, made.size);
    OK(launch_fill(stream, made.address, made.size, made.pattern));
    OK(cu.StreamSynchronize(stream));
    return made;
}

/* Both kernels may still be pending at the free; the second spoils a block reused too early. */
static void unpack(CUstream stream, parcel old, uint32_t *wrong, bool in_stream_order) {
    if (!old.address)
        return;
    OK(launch_verify(stream, old.address, old.size, old.pattern, wrong));
    OK(launch_fill(stream, old.address, old.size, ~old.pattern));
    if (in_stream_order && old.memory == POOLSHIM_DEVICE)
        OK(cu.MemFreeAsync(old.address, stream));
    else
        OK(release(old.memory, old.address));
    atomic_fetch_add_explicit(&blocks_verified, 1, memory_order_relaxed);
}

static void *trade(void *number) {
    uint64_t seed = *(uint64_t *)number;
    size_t available, total;
    OK(cu.CtxSetCurrent(primary));
    CUstream stream = new_stream();
    uint32_t *wrong = memset(pinned_block(sizeof *wrong), 0, sizeof *wrong);
    while (!atomic_load_explicit(&time_is_up, memory_order_relaxed)) {
        parcel old = swap_with_shelf(random_below(&seed, SHELVES), pack(stream, &seed));
        uint64_t dice = random_below(&seed, 1000);
        unpack(stream, old, wrong, dice < 30);
        if (dice == 999)
            OK(cu.MemGetInfo(&available, &total));
        if (dice == 998)
            poolshim_flush_device();
    }
    for (size_t shelf = 0; shelf < SHELVES; shelf++)
        unpack(stream, swap_with_shelf(shelf, (parcel){0}), wrong, false);
    OK(cu.StreamSynchronize(stream));
    EQUAL(*wrong, 0);
    OK(cu.MemFreeHost(wrong));
    OK(cu.StreamDestroy(stream));
    return NULL;
}

static size_t heap_in_use(void) {
    char line[128];
    size_t kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "RssAnon:", 8) || !strncmp(line, "VmRSS:", 6))
            kib = strtoull(strchr(line, ':') + 1, NULL, 10); /* RssAnon, if any, comes later */
    fclose(status);
    CHECK(kib);
    return kib * KIB;
}

/* Returns how much host memory grew over the last two thirds of the time. */
static long long trade_for(unsigned milliseconds) {
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS];
    time_is_up = false;
    for (size_t i = 0; i < SHELVES; i++)
        OK(pthread_mutex_init(&shelves[i].lock, NULL));
    for (size_t i = 0; i < THREADS; i++) {
        seeds[i] = i + 1;
        threads[i] = start_thread(trade, &seeds[i]);
    }
    sleep_ms(milliseconds / 3);
    size_t settled = heap_in_use();
    sleep_ms(milliseconds / 3 * 2);
    while (blocks_verified < 1000)
        sleep_ms(10);
    long long growth = (long long)heap_in_use() - (long long)settled;
    time_is_up = true;
    for (size_t i = 0; i < THREADS; i++)
        OK(pthread_join(threads[i], NULL));
    EXPECT("say %lu blocks verified, %llu device hits; host memory grew by %lld KiB",
           (unsigned long)blocks_verified, (unsigned long long)stats(POOLSHIM_DEVICE).hits,
           growth / 1024);
    return growth;
}

SCENARIO(threads_trade_blocks, .stress = true) {
    trade_for(400);
}

SCENARIO(threads_trade_while_blocks_expire, .stress = true, .simulated = true, .skip = "bare",
         .environment = "POOLSHIM_IDLE_TIME=1ms POOLSHIM_PINNED_IDLE_TIME=1ms "
                        "POOLSHIM_MAX_CACHED=1M POOLSHIM_PINNED_MAX_CACHED=256K "
                        "POOLSHIM_REPORT_INTERVAL=100ms POOLSHIM_REPORT=off") {
    trade_for(400);
    EQUAL(stats(POOLSHIM_DEVICE).live_count + stats(POOLSHIM_PINNED).live_count, 0);
}

/* The pinned cache is host memory too, so it is kept small enough not to hide a leak. */
SCENARIO(soak, .slow = true, .only = "auto", .environment = "POOLSHIM_PINNED_MAX_CACHED=16M") {
    COMPARE(trade_for(60000), <, 48 * MIB);
}

SCENARIO(many_live_blocks, .simulated = true, .only = "auto native") {
    enum { BLOCKS = 100000, STRIDE = 7919 };
    static CUdeviceptr blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = device_block(256);
    EQUAL(stats(POOLSHIM_DEVICE).live_count, BLOCKS);
    for (size_t i = 0; i < BLOCKS; i++)
        OK(cu.MemFree(blocks[i * STRIDE % BLOCKS]));
    OK(poolshim_flush_device());
    EQUAL(counter("device_blocks") + counter("pool_blocks"), 0);
}
