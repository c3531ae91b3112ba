/* A size-bucketed multimap cache of whole memory blocks.
 *
 * The pool only decides and keeps the books: the caller obtains and releases the memory, supplies
 * the time and serialises the calls. The shim and the trace replay therefore run the same code.
 *
 *   registry   every known block, live or idle, by address
 *   account    one budget (a device, or all pinned memory) and its idle blocks by age
 *   cache      interchangeable idle blocks by size (one per context, kind and flags)
 *
 * An allocation is   pool_take();  on a miss pool_plan(), pool_evict() until NULL, pool_admit().
 * A free is          pool_find(), pool_put(), then pool_evict() until NULL.
 * Each evicted block is released by the caller and then passed to pool_forget().
 */
#ifndef POOLSHIM_POOL_H
#define POOLSHIM_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "pool/size_class.h"

#define POOL_UNLIMITED UINT64_MAX

typedef struct {
    uint64_t max_idle_bytes;
    bool follows_peak; /* also keep live + idle within 1.25x the live peak + peak_allowance */
    uint64_t peak_allowance;
    uint64_t max_bucket_blocks;
    uint64_t min_size, max_size; /* requests outside this range are not cached */
    uint64_t max_waste_percent;  /* of one request */
    uint64_t max_total_waste;    /* over all live blocks */
    /* Waste is capacity that the program loses. So the total stays within frugal_waste, and misses
     * are not rounded up, except while sizes churn and the live peak is below frugal_peak. */
    uint64_t frugal_waste, frugal_peak;
    bool lends_when_full;   /* rather than evict, exceed max_waste_percent */
    uint64_t large_granule; /* what the driver itself rounds requests over 1 MiB up to */
    uint64_t idle_time;     /* in the caller's time unit */
    uint64_t max_held;      /* idle blocks never raise live + idle above this */
} pool_policy;

typedef enum {
    POOL_LIVE,    /* the program has it */
    POOL_IDLE,    /* in a cache */
    POOL_EVICTED, /* in no cache and no longer counted; awaits pool_forget() */
} pool_state;

typedef struct pool_block pool_block;
typedef struct pool_cache pool_cache;

struct pool_block {
    uint64_t address;
    uint64_t size;
    uint64_t requested;
    uint64_t since; /* when it last became live or idle */
    pool_cache *cache;
    pool_block *next_at_hash;
    pool_block *bucket_next, *bucket_previous;
    pool_block *newer;
    union {
        pool_block *older; /* while idle */
        uint64_t waste;    /* while live */
    };
    uint16_t bucket;
    uint8_t state;
    bool reusable; /* clear it to have pool_put() evict the block */
    /* The rest is the caller's; pool_admit() zeroes it. */
    uint8_t origin;
    uint8_t marks;
    uint16_t site;
    uint64_t identity;
    void *attachment;
};

typedef struct {
    pool_policy policy;
    uint64_t live_requested, peak_requested;
    uint64_t live_bytes, idle_bytes, peak_held;
    uint64_t waste_bytes; /* live bytes beyond what the driver itself would have used */
    uint64_t live_blocks, idle_blocks;
    uint64_t surely_affordable; /* live + idle bytes known to be within budget */
    uint64_t allocations_since_free;
    uint64_t replacement_misses; /* those straight after a free */
    pool_block *newest_idle, *oldest_idle;
} pool_account;

struct pool_cache {
    pool_account *account;
    void *owner; /* the caller's */
    uint64_t last_miss;
    uint32_t growth_streak;
    uint64_t occupied_words;
    uint64_t occupied[POOL_BUCKETS / 64];
    struct {
        pool_block *first;
        uint64_t count;
    } buckets[POOL_BUCKETS];
};

typedef struct pool_slab pool_slab;

/* All-zero is an empty registry; so is an account or cache once its policy or account is set. */
typedef struct {
    pool_block **slots;
    unsigned slot_bits;
    uint64_t count;
    pool_block *spare;
    pool_slab *slabs;
} pool_registry;

/* Whether the policy caches requests of this size. */
bool pool_accepts(const pool_policy *policy, uint64_t request);

/* The best-fitting idle block, now live, or NULL for a miss. Never allocates. */
pool_block *pool_take(pool_cache *cache, uint64_t request, uint64_t now);

/* The size of the block to obtain for an accepted request that missed. */
uint64_t pool_plan(pool_cache *cache, uint64_t request);

/* Records a new live block, reusable if its size is one that pool_plan() can give.
 * The address must not be in the registry. NULL if the host is out of memory. */
pool_block *pool_admit(pool_registry *registry, pool_cache *cache, uint64_t address, uint64_t size,
                       uint64_t request, uint64_t now);

pool_block *pool_find(const pool_registry *registry, uint64_t address);

/* Ends a block's life. True if it is now idle, false if it was evicted instead. */
bool pool_put(pool_block *block, uint64_t now);

/* Evicts the oldest idle block if the account is over budget, counting a block of `size` bytes
 * that is about to be admitted for `request` (both 0 for none). NULL once within budget. */
pool_block *pool_evict(pool_account *account, uint64_t size, uint64_t request);

/* Evicts the oldest idle block if it has been idle for the policy's idle time. */
pool_block *pool_expire(pool_account *account, uint64_t now);

/* Evicts this block, whatever its state. */
void pool_withdraw(pool_block *block);

/* Frees the block's address for another block, while its record stays valid until pool_forget().
 * For when the memory is handed out again before its release has been recorded. */
void pool_disown_address(pool_registry *registry, pool_block *block);

/* Withdraws the block if need be, and drops its record. */
void pool_forget(pool_registry *registry, pool_block *block);

/* Calls `visit` on every block. It may forget the block that it is given, and no other. */
void pool_each(pool_registry *registry, void (*visit)(pool_block *block, void *data), void *data);

/* Host bytes that the registry uses. */
size_t pool_bookkeeping_bytes(const pool_registry *registry);

void pool_registry_clear(pool_registry *registry);

/* NULL if the account, its caches and the registry agree, else the broken invariant. Slow. */
const char *pool_check(const pool_registry *registry, const pool_account *account,
                       pool_cache *const *caches, size_t cache_count);

#endif
