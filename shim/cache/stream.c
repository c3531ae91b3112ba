#include "shim/cache/stream.h"

#include "shim/cache/evict.h"
#include "shim/cache/wait.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/runtime.h"

/* A stream that nothing holds up reaches its marker in microseconds. */
#define LONGEST_POLL MILLISECOND

CUstream stream_of(context *visited) {
    if (!visited->stream &&
        driver.cuStreamCreate(&visited->stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        visited->stream = NULL;
    lock_state();
    /* With ordered frees the stream has work pending, on which the pool's reuse depends. */
    visited->frees_since_stream_use = visited->stream && config.free == FREE_SYNC;
    unlock_state();
    return visited->stream;
}

static bool place_marker(context *visited) {
    if (!visited->marker)
        visited->marker = context_new_event();
    return visited->marker &&
           driver.cuEventRecord(visited->marker, visited->stream) == CUDA_SUCCESS;
}

static bool reaches_marker(const context *visited, uint64_t patience) {
    uint64_t deadline = clock_precise() + patience;
    CUresult status;
    do
        status = driver.cuEventQuery(visited->marker);
    while (status == CUDA_ERROR_NOT_READY && clock_precise() < deadline);
    return status == CUDA_SUCCESS && driver.cuEventSynchronize(visited->marker) == CUDA_SUCCESS;
}

/* A thread that was refused since the free itself was counted must try again. */
static void note_completion(context *visited) {
    visited->has_pending_releases = false;
    lock_state();
    completed_releases++;
    unlock_state();
}

/* Without a marker, waiting is better than losing the memory. */
void stream_finish_releases(context *visited, bool is_behind) {
    if (!context_may_be_fenced(visited) || !place_marker(visited)) {
        driver.cuStreamSynchronize(visited->stream);
        note_completion(visited);
    } else if (reaches_marker(visited, is_behind ? 0 : LONGEST_POLL)) {
        note_completion(visited);
    } else {
        visited->has_pending_releases = true;
    }
}

void stream_collect_releases(context *visited) {
    if (visited->has_pending_releases && reaches_marker(visited, 0))
        note_completion(visited);
}

/* The wait is made without the mutex: the fence may depend on a thread that needs it. */
bool stream_await_releases(context *pinned) {
    pthread_mutex_lock(&pinned->backing_mutex);
    CUevent marker = pinned->has_pending_releases ? pinned->marker : NULL;
    pthread_mutex_unlock(&pinned->backing_mutex);
    if (!marker)
        return false;
    VISIT_UNLOCKED(visit, pinned);
    if (visit.status != CUDA_SUCCESS || driver.cuEventSynchronize(marker) != CUDA_SUCCESS)
        return false;
    pthread_mutex_lock(&pinned->backing_mutex);
    stream_collect_releases(pinned);
    pthread_mutex_unlock(&pinned->backing_mutex);
    return true;
}

/* Sets `done` instead of waiting, if a fence may make the wait long. */
static CUresult begin_fill(context *pinned, CUdeviceptr address, uint64_t size, unsigned char value,
                           CUevent *done) {
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return visit.status;
    CUstream stream = stream_of(pinned);
    CUresult status =
        stream ? driver.cuMemsetD8Async(address, value, size, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS)
        return status;
    *done = context_may_be_fenced(pinned) ? context_new_event() : NULL;
    return *done ? driver.cuEventRecord(*done, stream) : driver.cuStreamSynchronize(stream);
}

CUresult stream_fill(context *pinned, CUdeviceptr address, uint64_t size, unsigned char value) {
    CUevent done = NULL;
    CUresult status = begin_fill(pinned, address, size, value, &done);
    if (!done)
        return status;
    VISIT_UNLOCKED(visit, pinned);
    if (status == CUDA_SUCCESS)
        status = driver.cuEventSynchronize(done);
    driver.cuEventDestroy_v2(done);
    return status;
}

void stream_retire(context *pinned) {
    VISIT(visit, pinned);
    if (visit.status == CUDA_SUCCESS && pinned->stream && !pinned->has_pending_releases &&
        driver.cuStreamDestroy_v2(pinned->stream) == CUDA_SUCCESS)
        pinned->stream = NULL;
}
