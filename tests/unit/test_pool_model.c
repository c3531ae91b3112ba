/* Random operations on the pool, compared after every step with a plain array of blocks. */
#include "pool/budget.h"
#include "tests/unit/harness.h"

enum { MOST_BLOCKS = 300, STEPS = 2500 };

typedef struct {
    uint64_t address, size, requested, idle_order, idle_since;
    size_t cache;
    bool idle;
} model_block;

typedef struct {
    rig *real;
    model_block blocks[MOST_BLOCKS];
    size_t count;
    uint64_t random, order, peak, hits, evictions;
} model;

static model_block *at_address(model *m, uint64_t address) {
    size_t i = 0;
    while (i < m->count && m->blocks[i].address != address)
        i++;
    assert_true(i < m->count);
    return &m->blocks[i];
}

static const model_block *oldest_idle(const model *m) {
    const model_block *oldest = NULL;
    for (const model_block *each = m->blocks; each < m->blocks + m->count; each++)
        if (each->idle && (!oldest || each->idle_order < oldest->idle_order))
            oldest = each;
    return oldest;
}

/* 0 if none fits. */
static uint64_t best_fit(const model *m, size_t cache, uint64_t size) {
    uint64_t best = 0;
    for (const model_block *each = m->blocks; each < m->blocks + m->count; each++)
        if (each->idle && each->cache == cache && each->size >= size &&
            (!best || each->size < best))
            best = each->size;
    return best;
}

static void forget(model *m, pool_block *block) {
    model_block *gone = at_address(m, block->address);
    *gone = m->blocks[--m->count];
    pool_forget(&m->real->registry, block);
}

static void forget_oldest(model *m, pool_block *block) {
    assert_ptr_equal(at_address(m, block->address), oldest_idle(m));
    m->evictions++;
    forget(m, block);
}

static void evict(model *m, uint64_t size, uint64_t request) {
    for (pool_block *block; (block = pool_evict(&m->real->account, size, request));)
        forget_oldest(m, block);
}

/* From a byte to 8 GiB, with many repeats and many near a step of the grid. */
static uint64_t random_size(model *m) {
    uint64_t power = UINT64_C(1) << random_below(&m->random, 33);
    uint64_t shape = random_below(&m->random, 4);
    return power + (shape < 2 ? shape : random_below(&m->random, power));
}

static void allocate(model *m) {
    rig *real = m->real;
    size_t cache = random_below(&m->random, CACHES);
    uint64_t request = random_size(m);
    bool accepted = pool_accepts(&real->account.policy, request);
    uint64_t footprint = budget_footprint(&real->account.policy, request);
    uint64_t best = accepted ? best_fit(m, cache, footprint) : 0;
    pool_block *block = pool_take(&real->caches[cache], request, real->now);
    if (block) {
        model_block *hit = at_address(m, block->address);
        assert_true(hit->idle && hit->cache == cache);
        assert_int_equal(block->size, best);
        hit->idle = false;
        hit->requested = request;
        m->hits++;
        return;
    }
    assert_int_not_equal(best, footprint);
    uint64_t size = accepted ? pool_plan(&real->caches[cache], request) : request;
    assert_true(size >= request);
    evict(m, size, request);
    block = pool_admit(&real->registry, &real->caches[cache], real->next_address += 512, size,
                       request, real->now);
    assert_int_equal(block->reusable, accepted);
    m->blocks[m->count++] = (model_block){real->next_address, size, request, .cache = cache};
}

static void free_one(model *m, model_block *chosen) {
    pool_block *block = pool_find(&m->real->registry, chosen->address);
    chosen->idle = true;
    chosen->idle_order = ++m->order;
    chosen->idle_since = m->real->now;
    if (!pool_put(block, m->real->now))
        forget(m, block);
    evict(m, 0, 0);
}

static void let_time_pass(model *m) {
    rig *real = m->real;
    real->now += random_below(&m->random, 1000000000);
    for (pool_block *block; (block = pool_expire(&real->account, real->now));) {
        assert_true(real->now - block->since >= real->account.policy.idle_time);
        forget_oldest(m, block);
    }
    const model_block *oldest = oldest_idle(m);
    assert_true(!oldest || real->now - oldest->idle_since < real->account.policy.idle_time);
}

static void step(model *m) {
    uint64_t choice = random_below(&m->random, 100);
    model_block *chosen = m->count ? &m->blocks[random_below(&m->random, m->count)] : NULL;
    if (choice < 3)
        let_time_pass(m);
    else if (choice < 5 && chosen)
        forget(m, pool_find(&m->real->registry, chosen->address));
    else if ((choice < 35 || !chosen) && m->count < MOST_BLOCKS)
        allocate(m);
    else if (chosen && !chosen->idle)
        free_one(m, chosen);
}

static void compare(model *m) {
    const pool_account *account = &m->real->account;
    uint64_t idle = 0, live = 0, requested = 0;
    for (const model_block *each = m->blocks; each < m->blocks + m->count; each++) {
        *(each->idle ? &idle : &live) += each->size;
        requested += each->idle ? 0 : each->requested;
    }
    m->peak = larger(m->peak, requested);
    assert_null(rig_check(m->real));
    assert_int_equal(m->real->registry.count, m->count);
    assert_int_equal(account->idle_bytes, idle);
    assert_int_equal(account->live_bytes, live);
    assert_int_equal(account->peak_requested, m->peak);
    assert_true(idle <= account->policy.max_idle_bytes);
    assert_true(account->waste_bytes <= account->policy.max_total_waste);
    if (account->policy.follows_peak)
        assert_true(live + idle <= m->peak + m->peak / 4 + 256 * MIB);
}

static void run(memory_kind kind, const char *setting, uint64_t seed) {
    static model m;
    m = (model){.real = rig_create(kind, setting), .random = seed};
    for (int i = 0; i < STEPS; i++) {
        step(&m);
        compare(&m);
    }
    assert_true(m.hits > 20 && m.evictions > 20);
    rig_destroy(m.real);
}

static void defaults_follow_the_model(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        run(KIND_DEVICE, NULL, seed);
        run(KIND_PINNED, NULL, seed);
    }
}

static void settings_follow_the_model(void **state) {
    (void)state;
    static const char *const tried[] = {
        "POOLSHIM_MAX_CACHED=300M",   "POOLSHIM_MAX_BLOCKS_PER_BUCKET=1",
        "POOLSHIM_MIN_SIZE=4K",       "POOLSHIM_MAX_SIZE=10M",
        "POOLSHIM_MAX_WASTE=0%",      "POOLSHIM_MAX_WASTE=100%",
        "POOLSHIM_MAX_TOTAL_WASTE=1M"};
    for (size_t i = 0; i < sizeof tried / sizeof *tried; i++)
        run(KIND_DEVICE, tried[i], 10 + i);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(defaults_follow_the_model),
                                       cmocka_unit_test(settings_follow_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
