#include "shim/profile/sites.h"

#include <stdlib.h>

#include "shim/intercept/loader.h"
#include "shim/lock.h"
#include "shim/profile/hash.h"
#include "shim/profile/modules.h"
#include "shim/profile/tags.h"
#include "shim/profile/unwind.h"
#include "shim/runtime.h"

enum { SLOT_BITS = 14 };

/* A stack through alloca has a layout for each size. After this many it is simply unwound. */
enum { MOST_LAYOUTS = 16 };

typedef struct stack {
    struct stack *next_at_hash;
    unsigned layouts, generation;
    uint32_t frame_count;
    snapshot_frame frames[];
} stack;

static stack *stack_slots[1 << SLOT_BITS];
static site *site_slots[1 << SLOT_BITS];
static site *sites[MOST_SITES];
static site others[KIND_COUNT];
static uint32_t site_count = KIND_COUNT;

static site *other_site(memory_kind kind) {
    others[kind].id = kind;
    others[kind].kind = kind;
    return &others[kind];
}

site *sites_by_id(uint32_t id) {
    return id < KIND_COUNT ? &others[id] : sites[id];
}

uint32_t sites_count(void) {
    return site_count;
}

static stack *intern_stack(const snapshot_frame *frames, size_t count) {
    size_t size = count * sizeof *frames;
    stack **slot = &stack_slots[hash_bytes(0, frames, size) >> (64 - SLOT_BITS)];
    stack *found = *slot;
    while (found && (found->frame_count != count || memcmp(found->frames, frames, size) != 0))
        found = found->next_at_hash;
    if (!found && site_count < MOST_SITES && (found = malloc(sizeof *found + size))) {
        *found = (stack){.next_at_hash = *slot, .frame_count = (uint32_t)count};
        memcpy(found->frames, frames, size);
        *slot = found;
    }
    return found;
}

static __attribute__((noinline)) site *intern_site(stack *frames, memory_kind kind) {
    const struct tag *tag = this_thread.tag;
    uint64_t hash = hash_mix(hash_mix(kind, (uintptr_t)frames), (uintptr_t)tag);
    site **slot = &site_slots[hash >> (64 - SLOT_BITS)];
    site *found = *slot;
    while (found && (found->stack != frames || found->kind != kind || found->tag != tag))
        found = found->next_at_hash;
    if (!found && frames && site_count < MOST_SITES && (found = malloc(sizeof *found))) {
        *found = (site){
            .tag = tag, .id = site_count, .kind = kind, .stack = frames, .next_at_hash = *slot};
        sites[site_count++] = *slot = found;
    }
    return found ? found : other_site(kind);
}

site *sites_match(const void *caller, memory_kind kind) {
    site **recent = stack_trie_match(caller);
    if (!recent)
        return NULL;
    if (__builtin_expect((*recent)->kind == kind && (*recent)->tag == this_thread.tag, 1))
        return *recent;
    site *found = intern_site((*recent)->stack, kind);
    if (found->stack)
        *recent = found;
    return found;
}

static bool is_worth_learning(stack *frames) {
    if (stack_trie_is_full())
        return false;
    if (!frames)
        return site_count == MOST_SITES;
    if (frames->generation != stack_trie_generation())
        frames->layouts = 0;
    frames->generation = stack_trie_generation();
    return frames->layouts < MOST_LAYOUTS && ++frames->layouts;
}

static __attribute__((noinline)) void learn(const void *caller, const uintptr_t *addresses,
                                            size_t count, site *found) {
    stack_check checks[MOST_STACK_CHECKS];
    size_t check_count = count ? unwind_checks(caller, addresses, count, checks) : 0;
    lock_state();
    if (check_count || !count) /* without stacks, no check at all matches every call */
        stack_trie_learn(checks, check_count, found);
    unlock_state();
}

static __attribute__((noinline)) site *identify(const uintptr_t *addresses, size_t count,
                                                memory_kind kind, bool *learns) {
    snapshot_frame frames[SETTING_MAX_STACK_DEPTH];
    modules_locate(addresses, count, frames);
    lock_state();
    stack *known = intern_stack(frames, count);
    site *found = intern_site(known, kind);
    *learns = found->stack == known && is_worth_learning(known);
    unlock_state();
    return found;
}

site *sites_capture(const void *caller, memory_kind kind) {
    WALKING_THE_LOADER;
    uintptr_t addresses[SETTING_MAX_STACK_DEPTH];
    size_t count = unwind_addresses(caller, addresses);
    bool learns;
    site *found = identify(addresses, count, kind, &learns);
    if (learns)
        learn(caller, addresses, count, found);
    return found;
}

snapshot_site sites_describe(const site *counted) {
    return (snapshot_site){.id = counted->id,
                           .kind = counted->kind,
                           .is_other = !counted->stack,
                           .tag = tag_path(counted->tag),
                           .frames = counted->stack ? counted->stack->frames : NULL,
                           .frame_count = counted->stack ? counted->stack->frame_count : 0,
                           .counters = counted->counters};
}
