/* The shim's own stream in a context, on which it frees and fills memory beside the program.
 *
 * The driver takes freed memory back only when a host wait shows that the stream got there. A fence
 * on the whole context can hold the stream up; an event then marks the place, to be asked later.
 * Functions on a `visited` context run within a visit; none holds the state lock. */
#ifndef POOLSHIM_STREAM_H
#define POOLSHIM_STREAM_H

#include "shim/cache/context.h"

/* A non-blocking stream that never holds the program's work, or NULL. */
CUstream stream_of(context *visited);

/* Follows frees on the stream, and never waits for a fence. `is_behind` saves it from trying. */
void stream_finish_releases(context *visited, bool is_behind);

/* Completes the releases that were held up, if they no longer are. */
void stream_collect_releases(context *visited);

/* Waits for them instead, and for a thread that is making some. False if none was held up. */
bool stream_await_releases(context *pinned);

/* Sets every byte, and waits until that is done. */
CUresult stream_fill(context *pinned, CUdeviceptr address, uint64_t size, unsigned char value);

/* Beside a pool the stream slows every wait for the context, so an unused one is destroyed. */
enum { FREES_BEFORE_STREAM_RETIRES = 1024 };
void stream_retire(context *pinned);

#endif
