#include "shim/cache/capture.h"

#include <pthread.h>
#include <stdlib.h>

#include "shim/clock.h"
#include "shim/intercept/hook.h"
#include "shim/lock.h"

/* A wait that is already inside the driver does a later capture no harm, and may itself depend on
 * the capturing thread. By this time it is certainly inside. */
#define LONGEST_COURTESY SECOND

typedef struct capture {
    CUstream stream;
    pthread_t thread;
    CUcontext context;
    struct capture *next;
} capture;

unsigned open_captures, context_wide_calls;
static capture *captures;

bool capture_exclude(void) {
    lock_state();
    bool excluded = !open_captures;
    context_wide_calls += excluded;
    unlock_state();
    return excluded;
}

void capture_readmit(void) {
    lock_state();
    context_wide_calls--;
    unlock_state();
}

CUstreamCaptureMode capture_relax(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void capture_restore_mode(CUstreamCaptureMode *previous) {
    if (*previous != CU_STREAM_CAPTURE_MODE_RELAXED)
        driver.cuThreadExchangeStreamCaptureMode(previous);
}

static void remove_capture(capture **link) {
    capture *ended = *link;
    *link = ended->next;
    open_captures--;
    free(ended);
}

void capture_abandon(CUcontext ended) {
    for (capture **link = &captures; *link;) {
        if ((*link)->context == ended)
            remove_capture(link);
        else
            link = &(*link)->next;
    }
}

static void announce(void) {
    uint64_t deadline = clock_precise() + LONGEST_COURTESY;
    lock_state();
    open_captures++;
    for (unsigned attempt = 0; context_wide_calls && clock_precise() < deadline; attempt++)
        yield_state(attempt);
    unlock_state();
}

/* A capture that cannot be recorded counts as open for good: slow, but safe. */
static CUresult record(CUresult status, CUstream stream) {
    capture *begun = status == CUDA_SUCCESS ? calloc(1, sizeof *begun) : NULL;
    if (begun) {
        *begun = (capture){.stream = stream, .thread = pthread_self()};
        if (driver.cuStreamGetCtx(stream, &begun->context) != CUDA_SUCCESS)
            driver.cuCtxGetCurrent(&begun->context);
    }
    lock_state();
    if (begun) {
        begun->next = captures;
        captures = begun;
    }
    open_captures -= status != CUDA_SUCCESS;
    unlock_state();
    return status;
}

/* Under the lock. Every thread's default stream goes by the same handle. */
static capture **find(CUstream stream) {
    capture **link = &captures;
    while (*link &&
           ((*link)->stream != stream ||
            (stream == CU_STREAM_PER_THREAD && !pthread_equal((*link)->thread, pthread_self()))))
        link = &(*link)->next;
    return link;
}

static void forget(CUstream stream) {
    lock_state();
    capture **link = find(stream);
    if (*link)
        remove_capture(link);
    unlock_state();
}

/* Most failures end the capture too. */
static CUresult note_end(CUresult status, CUstream stream) {
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (status != CUDA_SUCCESS)
        driver.cuStreamIsCapturing(stream, &state);
    if (status == CUDA_SUCCESS || state == CU_STREAM_CAPTURE_STATUS_NONE)
        forget(stream);
    return status;
}

/* Destroying a stream ends its capture. Afterwards the handle may be another stream's. */
static CUresult destroy_stream(CUresult (*destroy)(CUstream), CUstream stream) {
    lock_state();
    bool was_capturing = *find(stream);
    unlock_state();
    CUresult status = destroy(stream);
    if (status == CUDA_SUCCESS && was_capturing)
        forget(stream);
    return status;
}

#define PER_THREAD(stream) ((stream) ? (stream) : CU_STREAM_PER_THREAD)

#define BEGINS_CAPTURE(name, parameters, arguments, captured) \
    HOOK(name, parameters) {                                  \
        ENTER(name, arguments);                               \
        announce();                                           \
        return record(driver.name arguments, captured);       \
    }

#define TO_GRAPH_PARAMETERS                                                              \
    (CUstream stream, CUgraph graph, const void *nodes, const void *edges, size_t count, \
     CUstreamCaptureMode mode)
#define TO_GRAPH_ARGUMENTS (stream, graph, nodes, edges, count, mode)

BEGINS_CAPTURE(cuStreamBeginCapture, (CUstream stream), (stream), stream)
BEGINS_CAPTURE(cuStreamBeginCapture_ptsz, (CUstream stream), (stream), PER_THREAD(stream))
BEGINS_CAPTURE(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), (stream, mode),
               stream)
BEGINS_CAPTURE(cuStreamBeginCapture_v2_ptsz, (CUstream stream, CUstreamCaptureMode mode),
               (stream, mode), PER_THREAD(stream))
BEGINS_CAPTURE(cuStreamBeginCaptureToGraph, TO_GRAPH_PARAMETERS, TO_GRAPH_ARGUMENTS, stream)
BEGINS_CAPTURE(cuStreamBeginCaptureToGraph_ptsz, TO_GRAPH_PARAMETERS, TO_GRAPH_ARGUMENTS,
               PER_THREAD(stream))

HOOK(cuStreamEndCapture, (CUstream stream, CUgraph *graph)) {
    ENTER(cuStreamEndCapture, (stream, graph));
    return note_end(driver.cuStreamEndCapture(stream, graph), stream);
}

HOOK(cuStreamEndCapture_ptsz, (CUstream stream, CUgraph *graph)) {
    ENTER(cuStreamEndCapture_ptsz, (stream, graph));
    return note_end(driver.cuStreamEndCapture_ptsz(stream, graph), PER_THREAD(stream));
}

HOOK(cuStreamDestroy, (CUstream stream)) {
    ENTER(cuStreamDestroy, (stream));
    return destroy_stream(driver.cuStreamDestroy, stream);
}

HOOK(cuStreamDestroy_v2, (CUstream stream)) {
    ENTER(cuStreamDestroy_v2, (stream));
    return destroy_stream(driver.cuStreamDestroy_v2, stream);
}
