/* The arithmetic of a policy: what a request costs, and what an account may hold or waste. */
#ifndef POOLSHIM_BUDGET_H
#define POOLSHIM_BUDGET_H

#include "pool/pool.h"

/* Rounding alone can use up the budget; a program in that state still gets a small cache. */
#define BUDGET_LEAST_IDLE (32 * MIB)

static inline uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t minus_or_zero(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

/* The smallest block for a request: about what the driver would set aside for it. */
static inline uint64_t budget_footprint(const pool_policy *policy, uint64_t request) {
    return size_on_grid(request > MIB ? round_up(request, policy->large_granule) : request);
}

/* What the live peak, counting a further request, entitles the account to hold. It never falls. */
static inline uint64_t budget_by_peak(const pool_account *account, uint64_t request) {
    uint64_t peak = larger(account->peak_requested, account->live_requested + request);
    return account->policy.follows_peak ? peak + peak / 4 + account->policy.peak_allowance
                                        : POOL_UNLIMITED;
}

/* The idle bytes allowed once a block of `size` is live for `request`. */
static inline uint64_t budget_idle(const pool_account *account, uint64_t size, uint64_t request) {
    const pool_policy *policy = &account->policy;
    uint64_t live = account->live_bytes + size;
    uint64_t idle = smaller(policy->max_idle_bytes, minus_or_zero(policy->max_held, live));
    uint64_t held = budget_by_peak(account, request);
    uint64_t footprints = account->live_bytes - account->waste_bytes;
    uint64_t least = footprints > held ? BUDGET_LEAST_IDLE : 0;
    return smaller(idle, larger(minus_or_zero(held, live), least));
}

enum { MISSES_THAT_SHOW_CHURN = 8, LONGEST_BURST_IN_CHURN = 16 };

/* A run of allocations with no free between them may be filling the card for good. */
static inline bool budget_is_frugal(const pool_account *account) {
    const pool_policy *policy = &account->policy;
    return policy->frugal_waste < policy->max_total_waste &&
           (account->replacement_misses < MISSES_THAT_SHOW_CHURN ||
            account->allocations_since_free >= LONGEST_BURST_IN_CHURN ||
            account->peak_requested >= policy->frugal_peak);
}

/* A live block cannot be evicted, so its waste must leave the budget reachable. */
static inline uint64_t budget_spare_waste(const pool_account *account, uint64_t request) {
    const pool_policy *policy = &account->policy;
    uint64_t limit = budget_is_frugal(account) ? policy->frugal_waste : policy->max_total_waste;
    if (policy->follows_peak)
        limit = smaller(limit, account->peak_requested / 4 + policy->peak_allowance / 2);
    return smaller(minus_or_zero(limit, account->waste_bytes),
                   minus_or_zero(policy->max_held, account->live_bytes + request));
}

#endif
