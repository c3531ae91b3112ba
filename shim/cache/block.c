#include "shim/cache/block.h"

#include "shim/cache/shadow.h"
#include "shim/profile/ledger.h"

pool_registry blocks;

uint64_t block_identity_at(uint64_t address) {
    unsigned long long id = 0;
    driver.cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address);
    return id;
}

void block_discard(pool_block *block, trace_outcome outcome, uint64_t now) {
    ledger_freed(block, outcome, now);
    shadow_free(block, outcome == OUTCOME_CACHED, now);
    block->reusable = false;
    pool_put(block, now);
    pool_forget(&blocks, block);
}

/* Either its release has not been recorded yet, or it was freed behind the shim's back. */
static void settle_stale(pool_block *stale, uint64_t now) {
    bool is_mapped = kind_of(stale) == KIND_VIRTUAL && stale->attachment;
    if (block_is_programs(stale) && !is_mapped) {
        block_discard(stale, OUTCOME_BYPASS, now);
    } else if (stale->state == POOL_IDLE) {
        pool_forget(&blocks, stale);
    } else {
        stale->marks |= MARK_LOST;
        stale->reusable = false;
        pool_disown_address(&blocks, stale);
    }
}

pool_block *block_admit(shelf *home, uint64_t address, uint64_t size, uint64_t request,
                        uint64_t now) {
    pool_block *stale = pool_find(&blocks, address);
    if (stale)
        settle_stale(stale, now);
    return pool_admit(&blocks, &home->cache, address, size, request, now);
}
