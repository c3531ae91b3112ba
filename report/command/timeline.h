/* The sum of many processes' timelines, each from its own start, in a fixed number of steps. */
#ifndef POOLSHIM_TIMELINE_H
#define POOLSHIM_TIMELINE_H

#include "report/snapshot.h"

enum { TIMELINE_STEPS = 1024 };

/* Starts zeroed. */
typedef struct {
    unsigned step_bits; /* a step lasts 2^step_bits ns */
    size_t count;
    snapshot_point points[TIMELINE_STEPS];
} timeline_sum;

/* The points are in order of time. */
void timeline_add(timeline_sum *sum, const snapshot_point *points, size_t count);

#endif
