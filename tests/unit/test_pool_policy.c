/* What the default policies decide for the patterns that they were designed for. */
#include "tests/unit/harness.h"

static void every_size_has_its_own_bucket(void **state) {
    (void)state;
    unsigned expected = 1;
    for (uint64_t size = 512; expected < POOL_BUCKETS; size = size_on_grid(size + 1))
        assert_int_equal(size_bucket(size), expected++);
    assert_int_equal(size_bucket(POOL_LARGEST_REQUEST), POOL_BUCKETS - 1);
}

static void sizes_that_would_overflow_are_refused(void **state) {
    (void)state;
    rig *device = rig_create(KIND_DEVICE, NULL);
    rig_free(device, rig_allocate(device, 1));
    assert_null(pool_take(device->caches, UINT64_MAX, 0));
    assert_null(pool_take(device->caches, UINT64_MAX - 511, 0));
    assert_null(pool_take(device->caches, 0, 0));
    rig_destroy(device);
}

static void just_over_a_power_of_two_wastes_little(void **state) {
    (void)state;
    rig *pinned = rig_create(KIND_PINNED, NULL);
    rig_free(pinned, rig_allocate(pinned, 64 * MIB));
    assert_int_equal(rig_allocate(pinned, 64 * MIB + 1)->size, 72 * MIB);
    rig_destroy(pinned);
}

static void churn(rig *used, size_t live, int steps, uint64_t *requested) {
    pool_block *held[8] = {NULL};
    uint64_t random = 1;
    for (int i = 0; i < steps; i++) {
        pool_block **slot = &held[random_below(&random, live)];
        uint64_t size = 1 + random_below(&random, 64 * MIB);
        if (*slot)
            rig_free(used, *slot);
        *slot = rig_allocate(used, size);
        *requested += size;
    }
    for (size_t i = 0; i < live; i++)
        rig_free(used, held[i]);
}

static void sizes_that_never_repeat_mostly_hit(void **state) {
    (void)state;
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++) {
        for (size_t live = 1; live <= 8; live *= 8) {
            rig *used = rig_create(kind, NULL);
            uint64_t requested = 0;
            churn(used, live, 1000, &requested);
            assert_in_range(used->misses, 1, 100);
            assert_true(used->bytes_obtained < requested / 10);
            rig_destroy(used);
        }
    }
}

static void twice_the_size_is_lent_only_once_sizes_churn(void **state) {
    (void)state;
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++) {
        rig *used = rig_create(kind, NULL);
        rig_free(used, rig_allocate(used, 4 * KIB));
        assert_null(pool_take(used->caches, 2 * KIB, 0));
        for (uint64_t size = 16 * KIB; size <= 16 * MIB; size *= 2)
            rig_free(used, rig_allocate(used, size + KIB));
        assert_null(pool_take(used->caches, KIB, 0));
        assert_non_null(pool_take(used->caches, 2 * KIB, 0));
        rig_destroy(used);
    }
}

static void a_growing_buffer_mostly_hits(void **state) {
    (void)state;
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED; kind++) {
        rig *used = rig_create(kind, NULL);
        for (uint64_t size = MIB; size <= 1000 * MIB; size += MIB)
            rig_free(used, rig_allocate(used, size));
        assert_in_range(used->misses, 1, 40);
        assert_true(used->account.peak_held <= 1250 * MIB + 256 * MIB);
        rig_destroy(used);
    }
}

/* Most of a pinned miss's cost is its bytes. Each size is up to `jitter` percent over the trend. */
static void check_growth_side_by_side(uint64_t jitter) {
    rig *pinned = rig_create(KIND_PINNED, NULL);
    pool_block *held[8] = {NULL};
    uint64_t random = 1, requested = 0;
    for (uint64_t trend = MIB; trend <= 64 * MIB; trend += 64 * KIB) {
        pool_block **slot = &held[trend / (64 * KIB) % 8];
        uint64_t size = trend + trend * random_below(&random, jitter + 1) / 100;
        if (*slot)
            rig_free(pinned, *slot);
        *slot = rig_allocate(pinned, size);
        requested += size;
    }
    assert_in_range(requested / pinned->bytes_obtained, 15, 1000);
    assert_in_range(pinned->account.peak_held, 1,
                    pinned->account.peak_requested / 4 * 5 + 256 * MIB);
    rig_destroy(pinned);
}

static void buffers_that_grow_side_by_side_mostly_hit(void **state) {
    (void)state;
    check_growth_side_by_side(0);
    check_growth_side_by_side(10);
}

static void more_blocks_of_one_size_get_no_headroom(void **state) {
    (void)state;
    rig *pinned = rig_create(KIND_PINNED, NULL);
    rig_free(pinned, rig_allocate(pinned, 3 * MIB));
    for (int i = 0; i < 20; i++)
        assert_int_equal(rig_allocate(pinned, 4 * MIB)->size, 4 * MIB);
    rig_destroy(pinned);
}

static void unrelated_sizes_get_no_headroom(void **state) {
    (void)state;
    rig *pinned = rig_create(KIND_PINNED, NULL);
    pool_block *smaller[6];
    for (int i = 0; i < 6; i++)
        smaller[i] = rig_allocate(pinned, 3 * KIB << 3 * i);
    for (int i = 0; i < 6; i++) {
        rig_free(pinned, smaller[i]);
        assert_int_equal(rig_allocate(pinned, 4 * KIB << 3 * i)->size, 4 * KIB << 3 * i);
    }
    rig_destroy(pinned);
}

static void filling_the_card_wastes_next_to_nothing(void **state) {
    (void)state;
    rig *device = rig_create(KIND_DEVICE, NULL);
    pool_block *earlier[100];
    for (size_t i = 0; i < 100; i++)
        earlier[i] = rig_allocate(device, 100 * MIB);
    for (size_t i = 0; i < 100; i++)
        rig_free(device, earlier[i]);
    while (device->account.live_bytes < CARD - GIB)
        rig_allocate(device, 90 * MIB);
    assert_true(device->account.live_bytes - device->account.live_requested <= 16 * MIB);
    rig_destroy(device);
}

static void a_block_takes_at_most_128_bytes_to_track(void **state) {
    (void)state;
    rig *device = rig_create(KIND_DEVICE, NULL);
    /* The table has just doubled, which is the worst case. */
    while (device->registry.count <= 1 << 16)
        rig_allocate(device, 512);
    assert_in_range(pool_bookkeeping_bytes(&device->registry) / device->registry.count, 1, 128);
    rig_destroy(device);
}

static void a_disowned_address_can_be_admitted_again(void **state) {
    (void)state;
    rig *device = rig_create(KIND_DEVICE, NULL);
    pool_block *old = rig_allocate(device, MIB);
    pool_disown_address(&device->registry, old);
    pool_block *fresh = pool_admit(&device->registry, device->caches, old->address, 512, 512, 0);
    pool_forget(&device->registry, old);
    assert_ptr_equal(pool_find(&device->registry, fresh->address), fresh);
    assert_null(rig_check(device));
    rig_destroy(device);
}

static void the_check_notices_damage(void **state) {
    (void)state;
    rig *device = rig_create(KIND_DEVICE, NULL);
    pool_block *live = rig_allocate(device, 512);
    pool_block *idle = rig_allocate(device, MIB);
    rig_free(device, idle);
    uint64_t *fields[] = {
        &device->account.idle_bytes,    &device->account.waste_bytes,
        &device->registry.count,        &live->requested,
        &device->caches[0].occupied[0], &device->caches[0].buckets[idle->bucket].count};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        assert_null(rig_check(device));
        ++*fields[i];
        assert_non_null(rig_check(device));
        --*fields[i];
    }
    rig_destroy(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_has_its_own_bucket),
        cmocka_unit_test(sizes_that_would_overflow_are_refused),
        cmocka_unit_test(just_over_a_power_of_two_wastes_little),
        cmocka_unit_test(sizes_that_never_repeat_mostly_hit),
        cmocka_unit_test(twice_the_size_is_lent_only_once_sizes_churn),
        cmocka_unit_test(a_growing_buffer_mostly_hits),
        cmocka_unit_test(buffers_that_grow_side_by_side_mostly_hit),
        cmocka_unit_test(more_blocks_of_one_size_get_no_headroom),
        cmocka_unit_test(unrelated_sizes_get_no_headroom),
        cmocka_unit_test(filling_the_card_wastes_next_to_nothing),
        cmocka_unit_test(a_block_takes_at_most_128_bytes_to_track),
        cmocka_unit_test(a_disowned_address_can_be_admitted_again),
        cmocka_unit_test(the_check_notices_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
