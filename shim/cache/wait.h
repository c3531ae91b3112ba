/* Waiting as the driver's free does: for every stream of the block's own context, and for no
 * other context. Each takes a pinned context, without the state lock. */
#ifndef POOLSHIM_WAIT_H
#define POOLSHIM_WAIT_H

#include "shim/cache/context.h"

/* The caller must just have been counted in context_wide_calls. */
CUresult wait_for_context(const context *pinned);

/* Waits whether or not a capture is open, and leaves any capture valid. */
CUresult wait_unseen_by_captures(const context *pinned);

/* Covers the other contexts that can reach a block: all of them for pinned memory, the
 * peers for device memory. Given `found_busy`, it only looks and does not wait. */
CUresult wait_for_others(const context *owner, memory_kind kind, bool *found_busy);

/* Waits, and fails, just as the driver's free would while a capture is open. */
CUresult wait_during_capture(const context *pinned);

/* Whether the context has no work pending. Never waits; false while a capture is open. */
bool context_is_quiet(context *pinned);

/* Within a visit: whether the program or an ordered free has ever made a whole context wait. If
 * not, neither can before the visit ends. */
bool context_may_be_fenced(const context *visited);

/* Within a visit: whether such a fence may be holding up the shim's stream now. Asking the stream
 * does not tell: an empty one is always ready. */
bool context_stream_is_behind(context *visited);

#endif
