#include "shim/profile/stack_trie.h"

#include <stdlib.h>
#include <string.h>

#include "pool/size_class.h"
#include "shim/lock.h"
#include "shim/profile/hash.h"

#define MOST_BYTES (32 * MIB)

enum { SLOT_BITS = 15, RUN_SLOT_BITS = 12, CHUNK_BYTES = 64 * 1024 };

/* A node is reached when the word that its parent branches on equals `key`. Then its run of checks
 * must pass. Then it is a leaf, or branches in its turn. */
typedef struct node {
    uint64_t key;
    struct node *next_at_hash;
    const stack_check *run;
    struct site *site;
    uint32_t parent_family;
    uint32_t family; /* names its children in the hash table; 0 for a leaf */
    uint32_t branch_offset;
    uint16_t run_length;
    int16_t branch_relative;
} node;

/* Stacks often differ only near the top, and sharing the rest keeps it in the processor's cache. */
typedef struct shared_run {
    struct shared_run *next_at_hash;
    size_t length;
    stack_check checks[];
} shared_run;

typedef struct chunk {
    struct chunk *next;
    size_t used;
    _Alignas(16) char bytes[CHUNK_BYTES];
} chunk;

typedef struct {
    node *root;
    node *slots[1 << SLOT_BITS];
    shared_run *runs[1 << RUN_SLOT_BITS];
    uint32_t families;
} trie;

static trie *known;
static chunk *chunks;
static size_t bytes_used;
static unsigned generation;

static node **slot_for(uint32_t family, uint64_t key) {
    return &known->slots[hash_mix(family, key) >> (64 - SLOT_BITS)];
}

static node *child_of(const node *parent, uint64_t key) {
    node *child = *slot_for(parent->family, key);
    while (child && (child->key != key || child->parent_family != parent->family))
        child = child->next_at_hash;
    return child;
}

static uint64_t observe(const void *caller, uint32_t offset, int32_t relative) {
    return stack_word(caller, offset) - ((uintptr_t)caller & (uint64_t)(int64_t)relative);
}

static bool passes(const stack_check *check, const void *caller) {
    uint64_t word = stack_word(caller, check->offset);
    if (__builtin_expect(word == check->value, 1))
        return true; /* never so for a frame pointer, whose value here is a small offset */
    return check->relative && word - (uintptr_t)caller == check->value;
}

static bool run_passes(const node *here, const void *caller) {
    const stack_check *check = here->run;
    size_t left = here->run_length;
    for (; left >= 4; left -= 4, check += 4)
        if (!passes(check, caller) || !passes(check + 1, caller) || !passes(check + 2, caller) ||
            !passes(check + 3, caller))
            return false;
    for (; left; left--, check++)
        if (!passes(check, caller))
            return false;
    return true;
}

struct site **stack_trie_match(const void *caller) {
    node *here = known ? known->root : NULL;
    while (here && run_passes(here, caller)) {
        if (!here->family)
            return &here->site;
        here = child_of(here, observe(caller, here->branch_offset, here->branch_relative));
    }
    return NULL;
}

static void *take_bytes(size_t size) {
    size = round_up(size, 16);
    if (!chunks || chunks->used + size > CHUNK_BYTES) {
        chunk *fresh = stack_trie_is_full() ? NULL : calloc(1, sizeof *fresh);
        if (!fresh)
            return NULL;
        fresh->next = chunks;
        chunks = fresh;
        bytes_used += sizeof *fresh;
    }
    chunks->used += size;
    return chunks->bytes + chunks->used - size;
}

static const stack_check *share(const stack_check *checks, size_t length) {
    size_t size = length * sizeof *checks;
    shared_run **slot = &known->runs[hash_bytes(0, checks, size) >> (64 - RUN_SLOT_BITS)];
    shared_run *run = *slot;
    while (run && (run->length != length || memcmp(run->checks, checks, size) != 0))
        run = run->next_at_hash;
    if (!run && (run = take_bytes(sizeof *run + size))) {
        run->next_at_hash = *slot;
        run->length = length;
        memcpy(run->checks, checks, size);
        *slot = run;
    }
    return run ? run->checks : NULL;
}

static node *make_leaf(const stack_check *checks, size_t count, struct site *found) {
    const stack_check *run = share(checks, count);
    node *leaf = run ? take_bytes(sizeof *leaf) : NULL;
    if (leaf)
        *leaf = (node){.run = run, .run_length = (uint16_t)count, .site = found};
    return leaf;
}

static void adopt(const node *parent, uint64_t key, node *child) {
    node **slot = slot_for(parent->family, key);
    child->parent_family = parent->family;
    child->key = key;
    child->next_at_hash = *slot;
    *slot = child;
}

/* Makes `here` branch at this place in its run. What followed becomes its one child. */
static bool split(node *here, size_t place) {
    node *rest = take_bytes(sizeof *rest);
    if (!rest)
        return false;
    const stack_check *fork = &here->run[place];
    *rest = *here;
    rest->run = fork + 1;
    rest->run_length = (uint16_t)(here->run_length - place - 1);
    here->run_length = (uint16_t)place;
    here->branch_offset = fork->offset;
    here->branch_relative = (int16_t)fork->relative;
    here->family = ++known->families;
    adopt(here, fork->value, rest);
    return true;
}

static bool reads_same_word(const stack_check *check, uint32_t offset, int32_t relative) {
    return check->offset == offset && check->relative == relative;
}

static void insert(node *here, const stack_check *checks, size_t count, struct site *found) {
    for (;;) {
        size_t same = 0;
        while (same < here->run_length && same < count &&
               !memcmp(&here->run[same], &checks[same], sizeof *checks))
            same++;
        if (same == count)
            return;
        const stack_check *fork = &checks[same];
        if (same < here->run_length &&
            !(reads_same_word(fork, here->run[same].offset, here->run[same].relative) &&
              split(here, same)))
            return;
        if (!here->family || !reads_same_word(fork, here->branch_offset, here->branch_relative))
            return;
        checks += same + 1;
        count -= same + 1;
        node *child = child_of(here, fork->value);
        if (!child) {
            if ((child = make_leaf(checks, count, found)))
                adopt(here, fork->value, child);
            return;
        }
        here = child;
    }
}

void stack_trie_learn(const stack_check *checks, size_t count, struct site *found) {
    if (!known && !(known = calloc(1, sizeof *known)))
        return;
    if (known->root)
        insert(known->root, checks, count, found);
    else
        known->root = make_leaf(checks, count, found);
}

bool stack_trie_is_full(void) {
    return bytes_used >= MOST_BYTES;
}

void stack_trie_invalidate(void) {
    lock_state();
    trie *forgotten = known;
    chunk *first = chunks;
    known = NULL;
    chunks = NULL;
    bytes_used = 0;
    generation++;
    unlock_state();
    free(forgotten);
    for (chunk *each = first, *next; each; each = next) {
        next = each->next;
        free(each);
    }
}

unsigned stack_trie_generation(void) {
    return generation;
}
