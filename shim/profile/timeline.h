/* Memory over time, in a bounded number of points: when they run out, neighbours merge and the
 * interval doubles. Each point keeps the highest values of its interval, so no peak is lost.
 * Under the state lock. */
#ifndef POOLSHIM_TIMELINE_H
#define POOLSHIM_TIMELINE_H

#include "report/snapshot.h"

enum { MOST_POINTS = 1024 };

/* Call it before the values change. */
void timeline_advance(uint64_t now);

void timeline_set_live(memory_kind kind, uint64_t bytes);
void timeline_set_held(memory_kind kind, uint64_t bytes);

/* Returns the number of points, the last of them at `now`. */
size_t timeline_copy(snapshot_point copy[MOST_POINTS + 2], uint64_t now);

#endif
