/* A range of addresses, backed by a sparse file so that another process can map part of it, and
 * divided into granules: the unit in which the card's memory is taken and given back. */
#ifndef POOLSHIM_SIM_HEAP_H
#define POOLSHIM_SIM_HEAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct gap gap;

typedef struct {
    uint64_t base, size, granule;
    int file;
    uint64_t busy_bytes; /* of the granules that hold part of a block */
    uint32_t *users;     /* blocks, by granule */
    bool *dirty;         /* by granule: used since it was last wiped */
    void *gaps;          /* a tsearch tree, by address */
    gap *bins[64];       /* the same gaps, by the logarithm of their size */
} heap;

void heap_open(heap *memory, uint64_t size, uint64_t granule);
void heap_close(heap *memory);

/* An address, or 0 if no gap is large enough. */
uint64_t heap_take(heap *memory, uint64_t size);
void heap_give(heap *memory, uint64_t address, uint64_t size);

/* Returns the unused granules that this range touches to the system; they then read as zero. */
void heap_wipe(heap *memory, uint64_t address, uint64_t size);

#endif
