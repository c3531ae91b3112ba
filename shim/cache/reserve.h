/* POOLSHIM_PINNED_INITIAL_SIZE: one pinned allocation, made at first use, from which misses are
 * cut. It belongs to the first context that pins memory. Under the state lock unless said
 * otherwise. */
#ifndef POOLSHIM_RESERVE_H
#define POOLSHIM_RESERVE_H

#include "shim/cache/context.h"

/* A slice for this shelf, or 0. Call it without the lock, with the context pinned and current. */
uint64_t reserve_cut(const shelf *home, uint64_t size);

void reserve_return(uint64_t address);

/* Whether the address is in the reserve, and then the start of its slice or 0. */
bool reserve_holds(uint64_t address, uint64_t *slice);

/* Frees the context's reserve if no slice is out. Call it without the lock; it may wait. */
bool reserve_release(context *pinned);

void reserve_abandon(const context *ended);

#endif
