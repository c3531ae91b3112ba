/* What the idle driver adds to cuda.h. */
#ifndef BENCH_IDLE_DRIVER_H
#define BENCH_IDLE_DRIVER_H

/* The calls of cuMemAlloc that reached the driver: under the shim, its misses. */
unsigned long idle_driver_allocations(void);

#endif
