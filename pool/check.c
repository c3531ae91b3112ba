/* Recomputes from the blocks everything that the pool keeps incrementally. */
#include "pool/budget.h"

typedef struct {
    const pool_registry *registry;
    const pool_account *account;
    pool_account recount;
    uint64_t blocks;
    const char *fault;
} census;

static void count_block(pool_block *block, void *data) {
    census *seen = data;
    seen->blocks++;
    if (pool_find(seen->registry, block->address) != block)
        seen->fault = "a block is not found at its address";
    if (block->cache->account != seen->account)
        return;
    if (block->state == POOL_IDLE) {
        seen->recount.idle_blocks++;
        seen->recount.idle_bytes += block->size;
    } else if (block->state == POOL_LIVE) {
        seen->recount.live_blocks++;
        seen->recount.live_bytes += block->size;
        seen->recount.live_requested += block->requested;
        seen->recount.waste_bytes +=
            minus_or_zero(block->size, budget_footprint(&seen->account->policy, block->requested));
        if (block->size < block->requested)
            seen->fault = "a live block is smaller than its request";
    }
}

static const char *check_counters(const pool_registry *registry, const pool_account *account) {
    census seen = {.registry = registry, .account = account};
    pool_registry view = *registry;
    pool_each(&view, count_block, &seen);
    const pool_account *truth = &seen.recount;
    if (seen.fault)
        return seen.fault;
    if (seen.blocks != registry->count)
        return "the registry's count is wrong";
    if (truth->idle_blocks != account->idle_blocks || truth->idle_bytes != account->idle_bytes)
        return "the idle counters are wrong";
    if (truth->live_blocks != account->live_blocks || truth->live_bytes != account->live_bytes ||
        truth->live_requested != account->live_requested ||
        truth->waste_bytes != account->waste_bytes)
        return "the live counters are wrong";
    if (account->peak_requested < account->live_requested ||
        account->peak_held < account->live_bytes + account->idle_bytes)
        return "a peak is below the present value";
    return NULL;
}

static const char *check_ages(const pool_account *account) {
    uint64_t count = 0;
    const pool_block *older = NULL;
    for (const pool_block *block = account->oldest_idle; block; block = block->newer) {
        if (block->older != older || block->state != POOL_IDLE || ++count > account->idle_blocks)
            return "the age list is broken";
        older = block;
    }
    return older == account->newest_idle && count == account->idle_blocks
               ? NULL
               : "the age list misses idle blocks";
}

static const char *check_bucket(const pool_cache *cache, unsigned bucket) {
    uint64_t count = 0;
    const pool_block *previous = NULL;
    for (const pool_block *block = cache->buckets[bucket].first; block;
         block = block->bucket_next) {
        if (block->bucket_previous != previous || ++count > cache->buckets[bucket].count)
            return "a bucket's list is broken";
        if (block->state != POOL_IDLE || block->cache != cache ||
            size_bucket(block->size) != bucket)
            return "a block is in the wrong bucket";
        previous = block;
    }
    bool marked = cache->occupied[bucket / 64] >> bucket % 64 & 1;
    bool word_marked = cache->occupied_words >> bucket / 64 & 1;
    if (count != cache->buckets[bucket].count || marked != (count > 0) ||
        word_marked != (cache->occupied[bucket / 64] != 0))
        return "a bucket's count or bitmap is wrong";
    return NULL;
}

const char *pool_check(const pool_registry *registry, const pool_account *account,
                       pool_cache *const *caches, size_t cache_count) {
    const char *fault = check_counters(registry, account);
    if (!fault)
        fault = check_ages(account);
    uint64_t in_buckets = 0;
    for (size_t i = 0; i < cache_count; i++) {
        for (unsigned bucket = 0; bucket < POOL_BUCKETS && !fault; bucket++) {
            fault = check_bucket(caches[i], bucket);
            in_buckets += caches[i]->buckets[bucket].count;
        }
    }
    if (!fault && in_buckets != account->idle_blocks)
        fault = "an idle block is in no bucket";
    return fault;
}
