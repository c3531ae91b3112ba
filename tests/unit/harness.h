/* cmocka, and a pool driven as the shim drives it. */
#ifndef POOLSHIM_TEST_HARNESS_H
#define POOLSHIM_TEST_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "report/settings/policy.h"
#include "tests/unit/random.h"

#define CARD (80 * GIB)

enum { CACHES = 2 };

typedef struct {
    pool_registry registry;
    pool_account account;
    pool_cache caches[CACHES];
    uint64_t next_address, now, misses, bytes_obtained;
} rig;

/* `setting` is one "NAME=value", or NULL. */
static inline rig *rig_create(memory_kind kind, const char *setting) {
    static settings config;
    assert_int_equal(settings_parse(&config, (char *[]){(char *)setting, NULL}, NULL, NULL), 0);
    rig *made = calloc(1, sizeof *made);
    if (!made)
        abort();
    made->account.policy = policy_from_settings(&config, kind, 0, CARD);
    for (size_t i = 0; i < CACHES; i++)
        made->caches[i].account = &made->account;
    return made;
}

static inline void rig_destroy(rig *used) {
    pool_registry_clear(&used->registry);
    free(used);
}

static inline const char *rig_check(rig *used) {
    return pool_check(&used->registry, &used->account,
                      (pool_cache *[]){&used->caches[0], &used->caches[1]}, CACHES);
}

static inline void rig_evict(rig *used, uint64_t size, uint64_t request) {
    for (pool_block *block; (block = pool_evict(&used->account, size, request));)
        pool_forget(&used->registry, block);
}

static inline pool_block *rig_allocate(rig *used, uint64_t request) {
    pool_block *block = pool_take(used->caches, request, used->now);
    if (block)
        return block;
    uint64_t size = pool_plan(used->caches, request);
    rig_evict(used, size, request);
    used->misses++;
    used->bytes_obtained += size;
    return pool_admit(&used->registry, used->caches, used->next_address += 512, size, request,
                      used->now);
}

static inline void rig_free(rig *used, pool_block *block) {
    if (!pool_put(block, used->now))
        pool_forget(&used->registry, block);
    rig_evict(used, 0, 0);
}

#endif
