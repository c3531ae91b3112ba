/* Stream capture, the calls that it forbids, and graphs as plain lists of operations. */
#include "tests/sim/driver.h"

#define GRAPH_EXEC_BYTES (2 * MIB)

struct CUgraph_st {
    object header;
    operation *operations;
    size_t count;
};

static CUstream capturing;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate_where(bool (*conflicts)(CUstream, const void *), const void *data,
                                 CUresult error) {
    CUresult status = CUDA_SUCCESS;
    for (CUstream stream = capturing; stream; stream = stream->next_capturing)
        if (conflicts(stream, data)) {
            stream->invalidated = true;
            status = error;
        }
    return status;
}

static bool forbids_this_thread(CUstream stream, const void *unused) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
        stream->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return pthread_equal(stream->capturer, pthread_self()) ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
            stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static bool is_in_context(CUstream stream, const void *context) {
    return stream->header.context == context;
}

static bool blocks_in_context(CUstream stream, const void *context) {
    return stream->is_blocking && is_in_context(stream, context);
}

CUresult capture_check_unsafe_call(void) {
    return invalidate_where(forbids_this_thread, NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_check_context(CUcontext context) {
    return invalidate_where(is_in_context, context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_check_stream(CUstream stream) {
    if (stream->is_legacy)
        return invalidate_where(blocks_in_context, stream->header.context,
                                CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->graph)
        return CUDA_SUCCESS;
    stream->invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

static void graph_append(CUgraph graph, operation wanted) {
    operation *grown = realloc(graph->operations, (graph->count + 1) * sizeof wanted);
    require(grown, "realloc");
    graph->operations = grown;
    graph->operations[graph->count++] = wanted;
}

static void graph_finish(object *header) {
    free(((CUgraph)header)->operations);
}

static CUgraph graph_create(object_type type, CUcontext context) {
    CUgraph graph = object_create(type, sizeof *graph, context);
    graph->header.finish = graph_finish;
    return graph;
}

CUresult capture_append(CUstream stream, operation wanted) {
    if (stream->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    graph_append(stream->graph, wanted);
    return CUDA_SUCCESS;
}

CUgraph capture_stop(CUstream stream) {
    CUstream *link = &capturing;
    while (*link != stream)
        link = &(*link)->next_capturing;
    *link = stream->next_capturing;
    stream->header.context->unsettled--;
    CUgraph graph = stream->graph;
    stream->graph = NULL;
    return graph;
}

static CUresult begin_capture(CUstream stream, CUgraph graph, CUstreamCaptureMode mode) {
    TRY(stream_resolve(&stream));
    VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    if (stream->is_legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->graph = graph ? graph : graph_create(GRAPH, NULL);
    stream->capture_mode = mode;
    stream->capturer = pthread_self();
    stream->invalidated = false;
    stream->next_capturing = capturing;
    capturing = stream;
    stream->header.context->unsettled++;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream) {
    ENTER();
    return begin_capture(stream, NULL, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    ENTER();
    return begin_capture(stream, NULL, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
                                     const CUgraphEdgeData *edges, size_t count,
                                     CUstreamCaptureMode mode) {
    ENTER();
    TRY(object_check(graph, GRAPH));
    return begin_capture(stream, graph, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *captured) {
    ENTER();
    TRY(stream_resolve(&stream));
    if (!stream->graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    CUresult status = stream->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    if (stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(stream->capturer, pthread_self()))
        status = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    CUgraph graph = capture_stop(stream);
    if (status)
        object_destroy(graph, GRAPH);
    if (captured)
        *captured = status ? NULL : graph;
    return status;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER();
    TRY(stream_resolve(&stream));
    VALID(status);
    for (CUstream other = capturing; other && stream->is_legacy; other = other->next_capturing)
        if (blocks_in_context(other, stream->header.context))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = !stream->graph        ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER_UNLOCKED();
    VALID(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER();
    VALID(graph && flags == 0);
    *graph = graph_create(GRAPH, NULL);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER();
    return object_destroy(graph, GRAPH);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    ENTER_CONTEXT();
    VALID(executable && graph);
    TRY(object_check(graph, GRAPH));
    if (!device_charge(context->device, GRAPH_EXEC_BYTES))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUgraph copy = graph_create(GRAPH_EXEC, context);
    copy->header.charge = GRAPH_EXEC_BYTES;
    for (size_t i = 0; i < graph->count; i++)
        graph_append(copy, graph->operations[i]);
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER();
    return object_destroy(executable, GRAPH_EXEC);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    ENTER();
    VALID(executable);
    TRY(object_check(executable, GRAPH_EXEC));
    CUgraph graph = (CUgraph)executable;
    for (size_t i = 0; i < graph->count; i++)
        TRY(stream_submit(stream, graph->operations[i]));
    return CUDA_SUCCESS;
}
