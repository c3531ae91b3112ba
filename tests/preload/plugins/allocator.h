/* The controls of allocator.so, a preloaded allocator that counts and can refuse. */
#ifndef POOLSHIM_ALLOCATOR_H
#define POOLSHIM_ALLOCATOR_H

#include <stdbool.h>
#include <stdint.h>

/* Calls of malloc, its relatives and mmap by the calling thread. */
uint64_t allocator_calls(void);

/* Refuses the `nth` request (from 1) made by the shim or by glibc for it, and sets *refused. */
void allocator_refuse(uint64_t nth, volatile bool *refused);

#endif
