#include "shim/cache/pointer.h"

#include "shim/cache/block.h"
#include "shim/cache/reserve.h"
#include "shim/cache/shadow.h"
#include "shim/lock.h"

/* Below the lowest address that the kernel maps. */
enum { NEVER_ALLOCATED = 512 };

static pointer_view view_of(const pool_block *block, CUdeviceptr address) {
    if (!block || block->marks & MARK_RELEASING || (int)kind_of(block) >= CACHED_KIND_COUNT)
        return (pointer_view){.state = POINTER_FOREIGN, .for_driver = address};
    if (!block_is_programs(block) || address - block->address >= block->requested)
        return (pointer_view){.state = POINTER_FREED, .for_driver = NEVER_ALLOCATED};
    const context *owner = shelf_of(block)->context;
    return (pointer_view){.state = POINTER_LIVE,
                          .for_driver = address,
                          .base = block->address,
                          .size = block->requested,
                          .context = owner->handle,
                          .context_id = owner->id,
                          .is_pooled = block->origin == ORIGIN_MEMPOOL};
}

/* The driver is asked even about a block's first byte: its record may be stale. */
pointer_view pointer_look_up(CUdeviceptr address) {
    CUdeviceptr base = 0;
    size_t size = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    if (driver.cuPointerGetAttributes(2, attributes, (void *[]){&base, &size}, address) || !size)
        return view_of(NULL, address);
    uint64_t slice = 0;
    lock_state();
    bool in_reserve = reserve_holds(address, &slice);
    const pool_block *block = pool_find(&blocks, in_reserve ? slice : base);
    pointer_view view =
        view_of(block && (in_reserve || block->size == size) ? block : NULL, address);
    unlock_state();
    if (in_reserve && !block)
        return (pointer_view){.state = POINTER_FREED, .for_driver = NEVER_ALLOCATED};
    return view;
}

void pointer_forbid_reuse(const pointer_view *view, uint8_t marks) {
    lock_state();
    pool_block *block = view->state == POINTER_LIVE ? pool_find(&blocks, view->base) : NULL;
    if (block && block_is_programs(block)) {
        block->reusable = false;
        block->marks |= marks;
        shadow_free(block, false, 0);
    }
    unlock_state();
}
