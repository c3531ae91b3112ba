/* The idle multimap and the decisions made over it. */
#include "pool/budget.h"
#include "pool/registry.h"

enum {
    LAST_BUCKET = POOL_BUCKETS - 1,
    CLASSES_PER_DOUBLING = 8,
    MISSES_THAT_SHOW_GROWTH = 3,
};

static void enter_bucket(pool_block *block) {
    pool_cache *cache = block->cache;
    unsigned bucket = block->bucket;
    pool_block *first = cache->buckets[bucket].first;
    block->bucket_previous = NULL;
    block->bucket_next = first;
    if (first)
        first->bucket_previous = block;
    cache->buckets[bucket].first = block;
    cache->buckets[bucket].count++;
    cache->occupied[bucket / 64] |= UINT64_C(1) << bucket % 64;
    cache->occupied_words |= UINT64_C(1) << bucket / 64;
}

static void leave_bucket(pool_block *block) {
    pool_cache *cache = block->cache;
    unsigned bucket = block->bucket;
    if (block->bucket_next)
        block->bucket_next->bucket_previous = block->bucket_previous;
    *(block->bucket_previous ? &block->bucket_previous->bucket_next
                             : &cache->buckets[bucket].first) = block->bucket_next;
    if (--cache->buckets[bucket].count)
        return;
    cache->occupied[bucket / 64] &= ~(UINT64_C(1) << bucket % 64);
    if (!cache->occupied[bucket / 64])
        cache->occupied_words &= ~(UINT64_C(1) << bucket / 64);
}

static void begin_idle(pool_block *block, uint64_t now) {
    pool_account *account = block->cache->account;
    enter_bucket(block);
    block->state = POOL_IDLE;
    block->since = now;
    block->newer = NULL;
    block->older = account->newest_idle;
    *(block->older ? &block->older->newer : &account->oldest_idle) = block;
    account->newest_idle = block;
    account->idle_bytes += block->size;
    account->idle_blocks++;
}

static void end_idle(pool_block *block) {
    pool_account *account = block->cache->account;
    leave_bucket(block);
    *(block->older ? &block->older->newer : &account->oldest_idle) = block->newer;
    *(block->newer ? &block->newer->older : &account->newest_idle) = block->older;
    account->idle_bytes -= block->size;
    account->idle_blocks--;
}

static void begin_life(pool_block *block, uint64_t request, uint64_t footprint, uint64_t now) {
    pool_account *account = block->cache->account;
    block->state = POOL_LIVE;
    block->since = now;
    block->requested = request;
    account->live_requested += request;
    account->live_bytes += block->size;
    block->waste = minus_or_zero(block->size, footprint);
    account->waste_bytes += block->waste;
    account->live_blocks++;
    account->allocations_since_free++;
    account->peak_requested = larger(account->peak_requested, account->live_requested);
}

static void end_life(pool_block *block) {
    pool_account *account = block->cache->account;
    account->live_requested -= block->requested;
    account->live_bytes -= block->size;
    account->waste_bytes -= block->waste;
    account->live_blocks--;
}

/* POOL_BUCKETS if there is none. */
static unsigned first_occupied(const pool_cache *cache, unsigned from) {
    unsigned word = from / 64;
    uint64_t bits = cache->occupied[word] & ~UINT64_C(0) << from % 64;
    if (!bits) {
        uint64_t later_words = cache->occupied_words & ~UINT64_C(1) << word;
        if (!later_words)
            return POOL_BUCKETS;
        word = (unsigned)__builtin_ctzll(later_words);
        bits = cache->occupied[word];
    }
    return word * 64 + (unsigned)__builtin_ctzll(bits);
}

static pool_block *best_fit(const pool_cache *cache, uint64_t size) {
    unsigned bucket = size_bucket(size);
    if (!cache->buckets[bucket].first)
        bucket = first_occupied(cache, bucket);
    if (bucket != LAST_BUCKET)
        return bucket < POOL_BUCKETS ? cache->buckets[bucket].first : NULL;
    pool_block *best = NULL;
    for (pool_block *block = cache->buckets[bucket].first; block; block = block->bucket_next)
        if (block->size >= size && (!best || block->size < best->size))
            best = block;
    return best;
}

static uint64_t waste_allowed(const pool_policy *policy, uint64_t request) {
    return request * smaller(policy->max_waste_percent, 10000) / 100;
}

static bool is_growing(const pool_cache *cache) {
    return cache->growth_streak >= MISSES_THAT_SHOW_GROWTH &&
           cache->account->policy.lends_when_full;
}

static bool worth_lending(const pool_cache *cache, uint64_t size, uint64_t request) {
    const pool_account *account = cache->account;
    uint64_t footprint = budget_footprint(&account->policy, request);
    uint64_t waste = size - footprint;
    if (waste > budget_spare_waste(account, footprint))
        return false;
    if (waste <= waste_allowed(&account->policy, request))
        return true;
    bool sizes_change = is_growing(cache) || account->replacement_misses >= MISSES_THAT_SHOW_CHURN;
    return account->policy.lends_when_full &&
           ((sizes_change && waste <= request) ||
            account->idle_bytes > budget_idle(account, footprint, request));
}

bool pool_accepts(const pool_policy *policy, uint64_t request) {
    return request && request >= policy->min_size && request <= policy->max_size &&
           request <= POOL_LARGEST_REQUEST;
}

pool_block *pool_take(pool_cache *cache, uint64_t request, uint64_t now) {
    const pool_policy *policy = &cache->account->policy;
    if (!pool_accepts(policy, request))
        return NULL;
    uint64_t footprint = budget_footprint(policy, request);
    pool_block *block = best_fit(cache, footprint);
    if (!block || (block->size != footprint && !worth_lending(cache, block->size, request)))
        return NULL;
    end_idle(block);
    begin_life(block, request, footprint, now);
    return block;
}

/* Several buffers grow a little out of step, and headroom puts a doubling between their misses. */
static bool follows_on(uint64_t last_miss, uint64_t request) {
    return request != last_miss && request + request / 8 > last_miss && request / 3 < last_miss;
}

/* Buffers that are regrown again and again: each miss follows on from the last, while a somewhat
 * smaller block lies idle. */
static void note_miss(pool_cache *cache, uint64_t request) {
    const pool_block *outgrown = cache->account->newest_idle;
    bool grew = follows_on(cache->last_miss, request) && outgrown && outgrown->size < request &&
                outgrown->size >= request / 2;
    cache->growth_streak = grew ? cache->growth_streak + 1 : 0;
    cache->last_miss = request;
    cache->account->replacement_misses += outgrown && !cache->account->allocations_since_free;
}

static uint64_t class_ceiling(uint64_t size) {
    uint64_t doubling = UINT64_C(1) << (63 - __builtin_clzll(size));
    return round_up(size, doubling / CLASSES_PER_DOUBLING);
}

/* Up to twice the request, or 0 if too little is affordable. It takes at most half of the spare
 * waste, because other buffers may be growing beside it. */
static uint64_t size_with_headroom(const pool_policy *policy, uint64_t request, uint64_t spare) {
    uint64_t footprint = budget_footprint(policy, request);
    for (uint64_t headroom = request; headroom > request / 4; headroom -= headroom / 8 + 1) {
        uint64_t size = budget_footprint(policy, request + headroom);
        if (size <= policy->max_idle_bytes && size - footprint <= smaller(spare / 2, request))
            return size;
    }
    return 0;
}

uint64_t pool_plan(pool_cache *cache, uint64_t request) {
    const pool_account *account = cache->account;
    const pool_policy *policy = &account->policy;
    uint64_t footprint = budget_footprint(policy, request);
    note_miss(cache, request);
    if (budget_is_frugal(account))
        return footprint;
    uint64_t spare = budget_spare_waste(account, footprint);
    uint64_t roomy = is_growing(cache) ? size_with_headroom(policy, request, spare) : 0;
    if (roomy)
        return roomy;
    uint64_t rounded = budget_footprint(policy, class_ceiling(footprint));
    bool affordable = rounded - footprint <= smaller(spare, waste_allowed(policy, request));
    return affordable && rounded <= policy->max_idle_bytes ? rounded : footprint;
}

pool_block *pool_admit(pool_registry *registry, pool_cache *cache, uint64_t address, uint64_t size,
                       uint64_t request, uint64_t now) {
    pool_account *account = cache->account;
    pool_block *block = registry_add(registry, address);
    if (!block)
        return NULL;
    block->cache = cache;
    block->size = size;
    block->reusable =
        pool_accepts(&account->policy, request) && size == budget_footprint(&account->policy, size);
    block->bucket = (uint16_t)size_bucket(size);
    begin_life(block, request, budget_footprint(&account->policy, request), now);
    account->peak_held = larger(account->peak_held, account->live_bytes + account->idle_bytes);
    return block;
}

static bool has_room_for(const pool_block *block) {
    const pool_cache *cache = block->cache;
    const pool_policy *policy = &cache->account->policy;
    return block->size <= policy->max_idle_bytes && policy->idle_time &&
           cache->buckets[block->bucket].count < policy->max_bucket_blocks;
}

bool pool_put(pool_block *block, uint64_t now) {
    end_life(block);
    block->cache->account->allocations_since_free = 0;
    block->state = POOL_EVICTED;
    if (block->reusable && has_room_for(block))
        begin_idle(block, now);
    return block->state == POOL_IDLE;
}

void pool_withdraw(pool_block *block) {
    if (block->state == POOL_LIVE)
        end_life(block);
    else if (block->state == POOL_IDLE)
        end_idle(block);
    block->state = POOL_EVICTED;
}

pool_block *pool_evict(pool_account *account, uint64_t size, uint64_t request) {
    uint64_t held = account->live_bytes + account->idle_bytes + size;
    if (held <= account->surely_affordable && account->idle_bytes <= account->policy.max_idle_bytes)
        return NULL;
    account->surely_affordable = smaller(account->policy.max_held, budget_by_peak(account, 0));
    if (account->idle_bytes <= budget_idle(account, size, request))
        return NULL;
    pool_block *oldest = account->oldest_idle;
    pool_withdraw(oldest);
    return oldest;
}

pool_block *pool_expire(pool_account *account, uint64_t now) {
    pool_block *oldest = account->oldest_idle;
    if (!oldest || minus_or_zero(now, oldest->since) < account->policy.idle_time)
        return NULL;
    pool_withdraw(oldest);
    return oldest;
}

void pool_disown_address(pool_registry *registry, pool_block *block) {
    registry_unlink(registry, block);
}

void pool_forget(pool_registry *registry, pool_block *block) {
    pool_withdraw(block);
    registry_unlink(registry, block);
    registry_recycle(registry, block);
}
