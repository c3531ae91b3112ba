#include "shim/profile/tags.h"

#include <stdlib.h>

#include "shim/lock.h"
#include "shim/profile/hash.h"
#include "shim/runtime.h"

enum { MOST_TAGS = 8192, LONGEST_NAME = 256, LONGEST_PATH = 1024, SLOT_BITS = 11 };

typedef struct tag {
    const struct tag *parent;
    struct tag *next_at_hash;
    size_t name_start, length;
    char path[];
} tag;

static tag *slots[1 << SLOT_BITS];
static size_t tag_count;

static tag *create(const tag *parent, const char *name, size_t length) {
    size_t start = parent ? parent->length + 1 : 0;
    tag *fresh = start + length <= LONGEST_PATH ? malloc(sizeof *fresh + start + length + 1) : NULL;
    if (!fresh)
        return NULL;
    *fresh = (tag){.parent = parent, .name_start = start, .length = start + length};
    if (parent) {
        memcpy(fresh->path, parent->path, parent->length);
        fresh->path[parent->length] = '/';
    }
    memcpy(fresh->path + start, name, length);
    fresh->path[fresh->length] = '\0';
    return fresh;
}

static const tag *intern(const tag *parent, const char *name, size_t limit) {
    size_t length = strnlen(name, LONGEST_NAME);
    tag **slot =
        &slots[hash_bytes(hash_mix(0, (uintptr_t)parent), name, length) >> (64 - SLOT_BITS)];
    tag *found = *slot;
    while (found && (found->parent != parent || found->length - found->name_start != length ||
                     memcmp(found->path + found->name_start, name, length) != 0))
        found = found->next_at_hash;
    if (!found && tag_count < limit && (found = create(parent, name, length))) {
        found->next_at_hash = *slot;
        *slot = found;
        tag_count++;
    }
    return found;
}

void tag_push(const char *name) {
    const tag *pushed = NULL;
    if (!this_thread.unrecorded_tags) {
        lock_state();
        pushed = intern(this_thread.tag, name, MOST_TAGS);
        if (!pushed)
            pushed = intern(this_thread.tag, "(other)", (size_t)2 * MOST_TAGS);
        unlock_state();
    }
    if (pushed)
        this_thread.tag = pushed;
    else
        this_thread.unrecorded_tags++;
}

const char *tag_keep_name(const char *name) {
    lock_state();
    const tag *kept = intern(NULL, name, MOST_TAGS);
    unlock_state();
    return tag_path(kept);
}

bool tag_pop(void) {
    if (this_thread.unrecorded_tags)
        this_thread.unrecorded_tags--;
    else if (this_thread.tag)
        this_thread.tag = this_thread.tag->parent;
    else
        return false;
    return true;
}

const char *tag_path(const tag *nested) {
    return nested ? nested->path : NULL;
}
