/* What the cache holds stays in proportion, and goes back when it is not used. The amounts are the
 * driver's: the card's free memory, and the pinned blocks that it still knows. */
#include "tests/preload/scenario.h"

enum { MAX_SLOTS = 256, MAX_REQUESTS = 1500 };

typedef struct {
    poolshim_memory memory;
    size_t free_at_first, live, peak;
    CUdeviceptr blocks[MAX_SLOTS];
    size_t sizes[MAX_SLOTS];
    CUdeviceptr seen[MAX_REQUESTS];
    size_t seen_count;
} workload;

static size_t pinned_held(workload *work) {
    size_t held = 0, size;
    for (size_t i = 0; i < work->seen_count;) {
        CUdeviceptr start;
        if (!raw.MemGetAddressRange(&start, &size, work->seen[i]) && start == work->seen[i]) {
            held += size;
            i++;
        } else {
            work->seen[i] = work->seen[--work->seen_count];
        }
    }
    return held;
}

static long long held(workload *work) {
    if (work->memory == POOLSHIM_PINNED)
        return (long long)pinned_held(work);
    return (long long)work->free_at_first - (long long)truly_free();
}

static void remember(workload *work, CUdeviceptr block) {
    for (size_t i = 0; i < work->seen_count; i++)
        if (work->seen[i] == block)
            return;
    CHECK(work->seen_count < MAX_REQUESTS);
    work->seen[work->seen_count++] = block;
}

/* A size of 0 only frees. */
static void replace(workload *work, size_t slot, size_t size) {
    OK(release(work->memory, work->blocks[slot]));
    work->blocks[slot] = size ? obtain(work->memory, size) : 0;
    work->live += size - work->sizes[slot];
    work->sizes[slot] = size;
    work->peak = work->live > work->peak ? work->live : work->peak;
    if (size && work->memory == POOLSHIM_PINNED)
        remember(work, work->blocks[slot]);
    COMPARE(held(work), <=, work->peak + work->peak / 4 + 256 * MIB);
}

/* In order of rising peak, since the bound follows the highest so far. */
static void check_bound(poolshim_memory memory, size_t largest, size_t requests) {
    static workload work;
    uint64_t seed = 1;
    work = (workload){.memory = memory, .free_at_first = truly_free()};
    for (size_t i = 1; i <= requests; i++)
        replace(&work, 0, largest / requests * i);
    for (size_t i = 0; i < requests; i++)
        replace(&work, random_below(&seed, 8), 1 + random_below(&seed, largest));
    for (size_t i = 0; i < requests; i++)
        replace(&work, random_below(&seed, MAX_SLOTS), random_size(&seed, 256, largest));
    for (size_t slot = 0; slot < MAX_SLOTS; slot++)
        replace(&work, slot, 0);
}

SCENARIO(device_memory_follows_the_peak, .own_process = true, .whole_card = true,
         .skip = "mempool") {
    check_bound(POOLSHIM_DEVICE, 64 * MIB, is_simulated() ? MAX_REQUESTS : 400);
}

SCENARIO(pinned_memory_follows_the_peak, .own_process = true, .skip = "native mempool") {
    check_bound(POOLSHIM_PINNED, is_simulated() ? 64 * MIB : 16 * MIB,
                is_simulated() ? MAX_REQUESTS : 80);
}

/* Each kernel ends only after the next has begun, so the context is never seen quiet. */
SCENARIO(pinned_memory_is_bounded_while_the_device_is_never_idle, .simulated = true,
         .only = "ordered", .environment = "POOLSHIM_PINNED_IDLE_TIME=10ms") {
    uint64_t before = counter("pinned_bytes");
    busy_stream busy = keep_busy(BRIEFLY * 4);
    for (int i = 0; i < 12; i++) {
        warm(POOLSHIM_PINNED, 64 * MIB);
        busy_stream next = keep_busy(BRIEFLY * 4);
        let_go(busy);
        busy = next;
        sleep_ms(40);
        COMPARE(counter("pinned_bytes") - before, <=, 80 * MIB + 256 * MIB);
    }
    let_go(busy);
}

SCENARIO(idle_memory_is_under_a_fifth_of_the_card, .whole_card = true, .skip = "mempool") {
    CUdeviceptr blocks[32];
    size_t before = truly_free();
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = device_block(card_size() / 100);
    for (size_t i = 0; i < COUNT(blocks); i++)
        OK(cu.MemFree(blocks[i]));
    COMPARE(before - truly_free(), <=, card_size() / 5);
    if (is_caching())
        COMPARE(stats(POOLSHIM_DEVICE).idle_bytes, >=, card_size() / 10);
}

SCENARIO(idle_pinned_memory_is_under_a_tenth_of_ram, .simulated = true, .skip = "ordered",
         .environment = "SIM_PINNED_MIB=1048576") {
    size_t ram = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    size_t size = (ram / 100 < 16 * GIB ? ram / 100 : 16 * GIB) / (2 * MIB) * (2 * MIB);
    uint64_t before = counter("pinned_bytes");
    void *blocks[16];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = pinned_block(size);
    for (size_t i = 0; i < COUNT(blocks); i++)
        OK(cu.MemFreeHost(blocks[i]));
    COMPARE(counter("pinned_bytes") - before, <=, ram / 10);
}

/* The watching goes behind the shim's back, so the program makes no call that it can see. */
static void check_idle_memory_goes_back(double idle_time, double allowance) {
    CUdeviceptr blocks[] = {device_block(4 * KIB), device_block(4 * MIB), device_block(96 * MIB),
                            obtain(POOLSHIM_PINNED, 4 * MIB)};
    double start = seconds();
    for (size_t i = 0; i < COUNT(blocks); i++)
        OK(release(i == 3, blocks[i]));
    for (size_t i = 0; i < COUNT(blocks); i++) {
        while (driver_knows(blocks[i])) {
            CHECK(seconds() < start + idle_time + allowance);
            sleep_ms(10);
        }
        CHECK(seconds() > start + idle_time * 0.8);
    }
}

SCENARIO(idle_memory_goes_back_to_the_card, .whole_card = true, .skip = "bare observe",
         .environment = "POOLSHIM_IDLE_TIME=150ms POOLSHIM_PINNED_IDLE_TIME=150ms") {
    size_t before = truly_free();
    for (int round = 0; round < 2; round++) {
        check_idle_memory_goes_back(0.15, 3);
        for (double end = seconds() + 3; truly_free() + 8 * MIB < before; sleep_ms(10))
            CHECK(seconds() < end);
    }
}

SCENARIO(idle_time_is_ten_seconds, .own_process = true, .slow = true, .only = "auto") {
    check_idle_memory_goes_back(10, 2);
}

SCENARIO(block_whose_free_was_long_queued_goes_back, .whole_card = true,
         .environment = "POOLSHIM_IDLE_TIME=100ms") {
    let_go(keep_busy(1));
    size_t before = truly_free();
    CUdeviceptr block = device_block(60 * MIB);
    busy_stream busy = keep_busy(UNTIL_LET_GO);
    OK(cu.MemFreeAsync(block, busy.stream));
    sleep_ms(400);
    let_go(busy);
    for (double end = seconds() + 5; truly_free() + 16 * MIB < before; sleep_ms(10))
        CHECK(seconds() < end);
}

static size_t true_size(CUdeviceptr block) {
    size_t size;
    OK(raw.MemGetAddressRange(NULL, &size, block));
    return size;
}

SCENARIO(blocks_are_never_too_small_nor_much_too_large) {
    static const size_t idle_sizes[] = {512, 4 * KIB, MIB, 4 * MIB, 32 * MIB};
    for (poolshim_memory memory = 0; memory < 2; memory++)
        for (size_t i = 0; i < COUNT(idle_sizes); i++) {
            size_t wanted = idle_sizes[i] + 4;
            warm(memory, idle_sizes[i]);
            CUdeviceptr block = obtain(memory, wanted);
            COMPARE(true_size(block), >=, wanted);
            COMPARE(true_size(block), <=, wanted + wanted / 4 + (wanted > MIB ? 2 * MIB : 4 * KIB));
            EQUAL(block % 256, 0);
            check_usable(block, wanted);
            OK(release(memory, block));
        }
}

SCENARIO(best_fit_is_chosen, .skip = "bare observe") {
    CUdeviceptr blocks[] = {device_block(110 * KIB), device_block(102 * KIB),
                            device_block(96 * KIB), device_block(120 * KIB)};
    for (size_t i = 0; i < COUNT(blocks); i++)
        OK(cu.MemFree(blocks[i]));
    EQUAL(device_block(100 * KIB), blocks[1]);
    EQUAL(device_block(100 * KIB), blocks[0]);
    OK(cu.MemFree(blocks[0]));
    OK(cu.MemFree(blocks[1]));
}
