/* Symbols, paths and tags are arbitrary bytes. Every format decides here what is safe to show. */
#ifndef POOLSHIM_ESCAPE_H
#define POOLSHIM_ESCAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ESCAPED_CHARACTER_MAX = 16 };

typedef struct {
    uint32_t code;
    unsigned size; /* in bytes; 1 for a byte that is not UTF-8 */
    bool is_valid;
} character;

character character_at(const char *text);

/* False for broken UTF-8 and for what moves the cursor, ends the line or reorders the text. */
bool character_is_printable(character given);

/* Copies the first character of *text, or its bytes as \xNN, and steps past it.
 * Returns the length of `out`, which is not terminated. */
size_t escape_next(const char **text, char out[ESCAPED_CHARACTER_MAX]);

#endif
