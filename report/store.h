/* Memory for a report: an arena that is released whole, and a dictionary built on it.
 * Whatever allocates returns NULL when memory runs out, and leaves the structure usable.
 * Both start zeroed. */
#ifndef POOLSHIM_STORE_H
#define POOLSHIM_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
} arena;

/* Zeroed, and aligned for 64-bit values. */
void *arena_take(arena *memory, size_t count, size_t size);
void *arena_copy(arena *memory, const void *data, size_t count, size_t size);
void arena_release(arena *memory);

/* Maps byte strings to values, which never move. */
typedef struct {
    arena memory;
    struct dictionary_slot *slots;
    struct dictionary_entry *first, *last;
    size_t count, capacity;
} dictionary;

void *dictionary_find(const dictionary *table, const void *key, size_t key_size);

/* Finds the value, or adds a zeroed one. */
void *dictionary_get(dictionary *table, const void *key, size_t key_size, size_t value_size);

/* One lasting copy of each text, so that equal texts have equal addresses. */
const char *dictionary_intern(dictionary *table, const char *text);

/* The lasting copy of a value's key. */
const void *dictionary_key(const void *value);

/* The values, in the order in which they were added. */
void *dictionary_first(const dictionary *table);
void *dictionary_next(const void *value);

void dictionary_release(dictionary *table);

#endif
