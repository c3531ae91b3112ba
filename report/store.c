#include "report/store.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 32 * 1024, FIRST_CAPACITY = 64 };

struct arena_chunk {
    struct arena_chunk *previous;
    uint64_t data[];
};

/* The key, and a terminator, follow the value. */
struct dictionary_entry {
    struct dictionary_entry *next;
    size_t key_size, value_size;
    uint64_t value[];
};

struct dictionary_slot {
    uint64_t hash;
    struct dictionary_entry *entry;
};

static char *add_chunk(arena *memory, size_t size) {
    struct arena_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->previous = memory->chunks;
    memory->chunks = chunk;
    return (char *)chunk->data;
}

void *arena_take(arena *memory, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes > CHUNK_SIZE / 4)
        return add_chunk(memory, bytes);
    if (bytes > memory->room || !memory->next) {
        char *fresh = add_chunk(memory, CHUNK_SIZE);
        if (!fresh)
            return NULL;
        memory->next = fresh;
        memory->room = CHUNK_SIZE;
    }
    memory->next += bytes;
    memory->room -= bytes;
    return memory->next - bytes;
}

void *arena_copy(arena *memory, const void *data, size_t count, size_t size) {
    void *copy = arena_take(memory, count, size);
    return copy && count ? memcpy(copy, data, count * size) : copy;
}

void arena_release(arena *memory) {
    while (memory->chunks) {
        struct arena_chunk *previous = memory->chunks->previous;
        free(memory->chunks);
        memory->chunks = previous;
    }
    *memory = (arena){0};
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_bytes(const char *key, size_t size) {
    uint64_t hash = size, word = 0;
    for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = mix(hash, word);
    }
    memcpy(&word, key, size);
    return mix(mix(hash, word), 0);
}

static char *key_of(struct dictionary_entry *entry) {
    return (char *)entry->value + entry->value_size;
}

static struct dictionary_slot *slot_for(const dictionary *table, uint64_t hash, const void *key,
                                        size_t size) {
    for (size_t i = hash;; i++) {
        struct dictionary_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && slot->entry->key_size == size &&
                             memcmp(key_of(slot->entry), key, size) == 0))
            return slot;
    }
}

static bool grow(dictionary *table) {
    dictionary old = *table;
    size_t capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    struct dictionary_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        struct dictionary_slot moved = old.slots[i];
        if (moved.entry)
            *slot_for(table, moved.hash, key_of(moved.entry), moved.entry->key_size) = moved;
    }
    free(old.slots);
    return true;
}

static void *value_of(struct dictionary_entry *entry) {
    return entry ? entry->value : NULL;
}

void *dictionary_find(const dictionary *table, const void *key, size_t key_size) {
    if (!table->count)
        return NULL;
    return value_of(slot_for(table, hash_bytes(key, key_size), key, key_size)->entry);
}

void *dictionary_get(dictionary *table, const void *key, size_t key_size, size_t value_size) {
    if (2 * table->count >= table->capacity && !grow(table))
        return dictionary_find(table, key, key_size);
    uint64_t hash = hash_bytes(key, key_size);
    struct dictionary_slot *slot = slot_for(table, hash, key, key_size);
    if (slot->entry)
        return slot->entry->value;
    struct dictionary_entry *entry =
        arena_take(&table->memory, 1, sizeof *entry + value_size + key_size + 1);
    if (!entry)
        return NULL;
    entry->key_size = key_size;
    entry->value_size = value_size;
    memcpy(key_of(entry), key, key_size);
    *slot = (struct dictionary_slot){hash, entry};
    *(table->last ? &table->last->next : &table->first) = entry;
    table->last = entry;
    table->count++;
    return entry->value;
}

const char *dictionary_intern(dictionary *table, const char *text) {
    return dictionary_get(table, text, strlen(text), 0);
}

void *dictionary_first(const dictionary *table) {
    return value_of(table->first);
}

static struct dictionary_entry *entry_of(const void *value) {
    return (void *)((char *)value - offsetof(struct dictionary_entry, value));
}

const void *dictionary_key(const void *value) {
    return key_of(entry_of(value));
}

void *dictionary_next(const void *value) {
    return value_of(entry_of(value)->next);
}

void dictionary_release(dictionary *table) {
    arena_release(&table->memory);
    free(table->slots);
    *table = (dictionary){0};
}
