/* Blocks by address: a chained hash table over records that never move. */
#include <stdlib.h>

#include "pool/registry.h"

enum { SLAB_BLOCKS = 256, FIRST_SLOT_BITS = 8 };

struct pool_slab {
    pool_slab *next;
    pool_block blocks[SLAB_BLOCKS];
};

static size_t slot_count(const pool_registry *registry) {
    return registry->slots ? (size_t)1 << registry->slot_bits : 0;
}

static pool_block **slot_of(const pool_registry *registry, uint64_t address) {
    return &registry->slots[(address * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - registry->slot_bits)];
}

static void link_block(pool_registry *registry, pool_block *block) {
    pool_block **slot = slot_of(registry, block->address);
    block->next_at_hash = *slot;
    *slot = block;
}

static void relink_block(pool_block *block, void *registry) {
    link_block(registry, block);
}

/* If the table cannot grow, its chains just get longer. */
static void grow_table(pool_registry *registry) {
    pool_registry old = *registry;
    unsigned bits = old.slots ? old.slot_bits + 1 : FIRST_SLOT_BITS;
    pool_block **slots = calloc((size_t)1 << bits, sizeof(pool_block *));
    if (!slots)
        return;
    registry->slots = slots;
    registry->slot_bits = bits;
    pool_each(&old, relink_block, registry);
    free(old.slots);
}

static void add_slab(pool_registry *registry) {
    pool_slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return;
    slab->next = registry->slabs;
    registry->slabs = slab;
    for (size_t i = SLAB_BLOCKS; i-- > 0;) {
        slab->blocks[i].next_at_hash = registry->spare;
        registry->spare = &slab->blocks[i];
    }
}

pool_block *registry_add(pool_registry *registry, uint64_t address) {
    if (registry->count >= slot_count(registry))
        grow_table(registry);
    if (!registry->spare)
        add_slab(registry);
    pool_block *block = registry->spare;
    if (!block || !registry->slots)
        return NULL;
    registry->spare = block->next_at_hash;
    *block = (pool_block){.address = address};
    link_block(registry, block);
    registry->count++;
    return block;
}

void registry_unlink(pool_registry *registry, pool_block *block) {
    pool_block **link = slot_of(registry, block->address);
    while (*link && *link != block)
        link = &(*link)->next_at_hash;
    if (*link) {
        *link = block->next_at_hash;
        registry->count--;
    }
}

void registry_recycle(pool_registry *registry, pool_block *block) {
    block->next_at_hash = registry->spare;
    registry->spare = block;
}

pool_block *pool_find(const pool_registry *registry, uint64_t address) {
    pool_block *block = registry->slots ? *slot_of(registry, address) : NULL;
    while (block && block->address != address)
        block = block->next_at_hash;
    return block;
}

void pool_each(pool_registry *registry, void (*visit)(pool_block *block, void *data), void *data) {
    for (size_t i = 0; i < slot_count(registry); i++) {
        for (pool_block *block = registry->slots[i], *next; block; block = next) {
            next = block->next_at_hash;
            visit(block, data);
        }
    }
}

size_t pool_bookkeeping_bytes(const pool_registry *registry) {
    size_t bytes = slot_count(registry) * sizeof(pool_block *);
    for (const pool_slab *slab = registry->slabs; slab; slab = slab->next)
        bytes += sizeof *slab;
    return bytes;
}

void pool_registry_clear(pool_registry *registry) {
    for (pool_slab *slab = registry->slabs, *next; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
    free(registry->slots);
    *registry = (pool_registry){0};
}
