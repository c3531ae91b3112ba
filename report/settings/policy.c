#include "report/settings/policy.h"

enum { AUTO_WASTE_PERCENT = 25 };

/* The driver pins a little more than it is asked to. */
#define DRIVER_PINNING_SHARE (16 * MIB)

#define FRUGAL_WASTE (16 * MIB)
#define LEAST_CHURN_WASTE (256 * MIB)

pool_policy policy_from_settings(const settings *config, memory_kind kind, int device,
                                 uint64_t capacity) {
    const cache_settings *given = &config->cache[kind];
    bool pinned = kind == KIND_PINNED;
    bool enabled = pinned ? given->enabled : settings_cache_device(config, device);
    bool auto_waste = given->max_waste.form == AMOUNT_AUTO;
    uint64_t auto_idle = pinned ? capacity / 10 : capacity / 5;
    bool frugal = !pinned && auto_waste && given->max_total_waste.form == AMOUNT_AUTO;
    uint64_t churn_waste = capacity / 100 > LEAST_CHURN_WASTE ? capacity / 100 : LEAST_CHURN_WASTE;
    return (pool_policy){
        .max_idle_bytes = amount_bytes(given->max_cached, capacity, auto_idle),
        .follows_peak = given->max_cached.form == AMOUNT_AUTO,
        .peak_allowance =
            POLICY_PEAK_ALLOWANCE - (pinned ? DRIVER_PINNING_SHARE : POLICY_MEMPOOL_SHARE),
        .max_bucket_blocks = given->max_bucket_blocks,
        .min_size = given->min_size,
        .max_size = enabled ? given->max_size : 0,
        .max_waste_percent = amount_bytes(given->max_waste, 100, AUTO_WASTE_PERCENT),
        .max_total_waste =
            amount_bytes(given->max_total_waste, capacity, frugal ? churn_waste : POOL_UNLIMITED),
        .frugal_waste = frugal ? FRUGAL_WASTE : POOL_UNLIMITED,
        .frugal_peak = capacity / 2,
        .lends_when_full = auto_waste,
        .large_granule = pinned ? 64 * KIB : 2 * MIB,
        .idle_time = given->idle_time_ns,
        .max_held = amount_bytes(given->hard_limit, capacity, POOL_UNLIMITED),
    };
}
