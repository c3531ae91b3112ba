/* Cuts slices from one reserved range, first fit. For memory that is dear to obtain in pieces. */
#ifndef POOLSHIM_ARENA_H
#define POOLSHIM_ARENA_H

#include <stddef.h>
#include <stdint.h>

enum { ARENA_MAX_SLICES = 4096 };

/* Set `start`, which is not 0, and `end`; the rest starts zeroed. */
typedef struct {
    uint64_t start, end;
    size_t count;
    struct {
        uint64_t start, end;
    } slices[ARENA_MAX_SLICES]; /* in address order */
} pool_arena;

/* The slice's address, or 0 if nothing fits. */
uint64_t arena_cut(pool_arena *arena, uint64_t size);

void arena_return(pool_arena *arena, uint64_t start);

/* The start of the slice that holds this address, or 0. */
uint64_t arena_slice_at(const pool_arena *arena, uint64_t address);

#endif
