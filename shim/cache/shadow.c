#include "shim/cache/shadow.h"

static pool_registry shadows;

static void make_room(pool_account *account, uint64_t size, uint64_t request) {
    for (pool_block *evicted; (evicted = pool_evict(account, size, request));)
        pool_forget(&shadows, evicted);
}

bool shadow_allocate(pool_block *real, uint64_t now) {
    static uint64_t last_address;
    pool_cache *cache = shelf_of(real)->shadow;
    if (!cache)
        return false;
    for (pool_block *expired; (expired = pool_expire(cache->account, now));)
        pool_forget(&shadows, expired);
    uint64_t request = real->requested;
    real->attachment = pool_take(cache, request, now);
    if (real->attachment)
        return true;
    bool accepted = pool_accepts(&cache->account->policy, request);
    uint64_t size = accepted ? pool_plan(cache, request) : request;
    make_room(cache->account, size, request);
    real->attachment = pool_admit(&shadows, cache, ++last_address, size, request, now);
    return false;
}

void shadow_free(pool_block *real, bool cacheable, uint64_t now) {
    pool_block *shadow = shelf_of(real)->shadow ? real->attachment : NULL;
    if (!shadow)
        return;
    shadow->reusable = shadow->reusable && cacheable;
    if (!pool_put(shadow, now))
        pool_forget(&shadows, shadow);
    make_room(&shelf_of(real)->book->shadow, 0, 0);
    real->attachment = NULL;
}

void shadow_clear(const shelf *closing) {
    for (pool_block *idle = closing->book->shadow.oldest_idle, *newer; idle; idle = newer) {
        newer = idle->newer;
        if (idle->cache == closing->shadow)
            pool_forget(&shadows, idle);
    }
}
