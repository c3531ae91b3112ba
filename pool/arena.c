#include "pool/arena.h"

#include <string.h>

#include "pool/size_class.h"

enum { PAGE = 4096, SMALL_ALIGNMENT = 512 };

uint64_t arena_cut(pool_arena *arena, uint64_t size) {
    for (size_t i = 0; i <= arena->count && arena->count < ARENA_MAX_SLICES; i++) {
        uint64_t start = round_up(i ? arena->slices[i - 1].end : arena->start,
                                  size < PAGE ? SMALL_ALIGNMENT : PAGE);
        uint64_t limit = i < arena->count ? arena->slices[i].start : arena->end;
        if (start > limit || size > limit - start)
            continue;
        memmove(&arena->slices[i + 1], &arena->slices[i],
                (arena->count++ - i) * sizeof *arena->slices);
        arena->slices[i].start = start;
        arena->slices[i].end = start + size;
        return start;
    }
    return 0;
}

/* `count` if there is none. */
static size_t index_of(const pool_arena *arena, uint64_t address) {
    size_t low = 0;
    for (size_t high = arena->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (arena->slices[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arena->count && arena->slices[low].start <= address ? low : arena->count;
}

void arena_return(pool_arena *arena, uint64_t start) {
    size_t i = index_of(arena, start);
    if (i < arena->count)
        memmove(&arena->slices[i], &arena->slices[i + 1],
                (--arena->count - i) * sizeof *arena->slices);
}

uint64_t arena_slice_at(const pool_arena *arena, uint64_t address) {
    size_t i = index_of(arena, address);
    return i < arena->count ? arena->slices[i].start : 0;
}
