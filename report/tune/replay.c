#include "report/tune/replay.h"

#include <stdlib.h>

#include "pool/budget.h"
#include "report/settings/policy.h"

struct pool_replay {
    const settings *config;
    memory_kind kind;
    uint64_t assumed_capacity;
    replay_result result;
    pool_registry registry;
    uint64_t last_address;
    pool_block **slots;
    size_t slot_room;
    pool_account *accounts[SETTING_MAX_DEVICES];
    pool_cache *lanes[SCRIPT_MAX_LANES];
};

pool_replay *replay_create(const settings *config, memory_kind kind, uint64_t capacity) {
    pool_replay *replay = calloc(1, sizeof *replay);
    if (replay) {
        replay->config = config;
        replay->kind = kind;
        replay->assumed_capacity = capacity;
    }
    return replay;
}

static pool_account *open_account(pool_replay *replay, const replay_step *step) {
    pool_account **account = &replay->accounts[step->device];
    if (!*account && (*account = calloc(1, sizeof **account))) {
        uint64_t capacity = step->capacity ? step->capacity : replay->assumed_capacity;
        (*account)->policy =
            policy_from_settings(replay->config, replay->kind, step->device, capacity);
        replay->result.capacity = larger(replay->result.capacity, capacity);
    }
    return *account;
}

static pool_cache *open_lane(pool_replay *replay, const replay_step *step) {
    pool_cache **cache = &replay->lanes[step->lane];
    if (!*cache && open_account(replay, step) && (*cache = calloc(1, sizeof **cache)))
        (*cache)->account = replay->accounts[step->device];
    return *cache;
}

static bool reserve_slot(pool_replay *replay, size_t slot) {
    if (slot < replay->slot_room)
        return true;
    size_t room = 2 * slot + 1024;
    pool_block **grown = reallocarray(replay->slots, room, sizeof(pool_block *));
    if (grown) {
        replay->slots = grown;
        replay->slot_room = room;
    }
    return grown;
}

static void expire(pool_replay *replay, pool_account *account, uint64_t now) {
    for (pool_block *block; (block = pool_expire(account, now)); replay->result.expiries++)
        pool_forget(&replay->registry, block);
}

static void make_room(pool_replay *replay, pool_account *account, uint64_t size, uint64_t request) {
    for (pool_block *block; (block = pool_evict(account, size, request));)
        pool_forget(&replay->registry, block);
}

static pool_block *obtain(pool_replay *replay, pool_cache *cache, const replay_step *step) {
    bool is_cached = !step->bypasses && pool_accepts(&cache->account->policy, step->size);
    uint64_t size = is_cached ? pool_plan(cache, step->size) : step->size;
    make_room(replay, cache->account, size, step->size);
    pool_block *block = pool_admit(&replay->registry, cache, ++replay->last_address, size,
                                   step->size, step->time_ns);
    if (block && !is_cached)
        block->reusable = false;
    make_room(replay, cache->account, 0, 0);
    return block;
}

static bool allocate(pool_replay *replay, const replay_step *step) {
    pool_cache *cache = open_lane(replay, step);
    if (!cache || !reserve_slot(replay, step->slot))
        return false;
    pool_block *block = step->bypasses ? NULL : pool_take(cache, step->size, step->time_ns);
    replay->result.hits += block != NULL;
    replay->slots[step->slot] = block ? block : obtain(replay, cache, step);
    return replay->slots[step->slot];
}

static void release(pool_replay *replay, const replay_step *step) {
    pool_block *block = replay->slots[step->slot];
    pool_account *account = block->cache->account;
    if (step->bypasses)
        block->reusable = false;
    if (!pool_put(block, step->time_ns))
        pool_forget(&replay->registry, block);
    make_room(replay, account, 0, 0);
    replay->result.peak_idle = larger(replay->result.peak_idle, account->idle_bytes);
}

static void flush(pool_replay *replay, pool_account *account) {
    while (account && account->oldest_idle)
        pool_forget(&replay->registry, account->oldest_idle);
}

static void forget_if_in(pool_block *block, void *data) {
    pool_cache *ended = data;
    if (block->cache == ended)
        pool_forget(ended->owner, block);
}

static void end_lane(pool_replay *replay, unsigned lane) {
    replay->lanes[lane]->owner = &replay->registry;
    pool_each(&replay->registry, forget_if_in, replay->lanes[lane]);
    free(replay->lanes[lane]);
    replay->lanes[lane] = NULL;
}

static bool run_step(pool_replay *replay, const replay_step *step) {
    pool_account *account = replay->accounts[step->device];
    if (account)
        expire(replay, account, step->time_ns);
    switch ((step_action)step->action) {
    case STEP_ALLOCATE:
        return allocate(replay, step);
    case STEP_FREE:
        release(replay, step);
        break;
    case STEP_FLUSH:
        flush(replay, account);
        break;
    case STEP_END_LANE:
        end_lane(replay, step->lane);
        break;
    }
    return true;
}

bool replay_run(pool_replay *replay, const replay_step *steps, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (steps[i].kind == replay->kind && !run_step(replay, &steps[i]))
            return false;
    return true;
}

replay_result replay_finish(pool_replay *replay) {
    replay_result result = replay->result;
    for (size_t i = 0; i < SETTING_MAX_DEVICES; i++) {
        if (replay->accounts[i]) {
            result.peak_live = larger(result.peak_live, replay->accounts[i]->peak_requested);
            result.peak_held = larger(result.peak_held, replay->accounts[i]->peak_held);
        }
        free(replay->accounts[i]);
    }
    for (size_t i = 0; i < SCRIPT_MAX_LANES; i++)
        free(replay->lanes[i]);
    pool_registry_clear(&replay->registry);
    free(replay->slots);
    free(replay);
    return result;
}
