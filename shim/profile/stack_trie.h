/* Recognises a stack that has been seen before, exactly, without unwinding it.
 *
 * A return address fixes the size of its frame, and so where the next return address lies. A known
 * stack is therefore a list of checks, each "the word at this offset from the hook's frame is this
 * value", and known stacks form a radix trie over such lists. The checks run from the inside out
 * and stop at the first mismatch, so a word is read only once it is known to be in the stack.
 * Under the state lock unless said otherwise. */
#ifndef POOLSHIM_STACK_TRIE_H
#define POOLSHIM_STACK_TRIE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t value;
    uint32_t offset;
    int32_t relative; /* -1 if the value is a frame pointer, counted from the hook's frame */
} stack_check;

/* These words belong to other functions' frames. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t
stack_word(const void *base, size_t offset) {
    return *(const volatile uintptr_t *)((const char *)base + offset);
}

/* Where the site of this stack is kept, or NULL if the stack is not known. */
struct site **stack_trie_match(const void *caller);

/* Does nothing if the trie is full or memory is short. */
void stack_trie_learn(const stack_check *checks, size_t count, struct site *found);

bool stack_trie_is_full(void);

/* Forgets every stack. Call it without the lock. */
void stack_trie_invalidate(void);

/* How often it has been invalidated. */
unsigned stack_trie_generation(void);

#endif
