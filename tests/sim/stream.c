/* Streams and events. */
#include "tests/sim/driver.h"

struct CUevent_st {
    object header;
    marker recorded; /* no context until then */
};

static void abandon_capture(object *header) {
    CUstream stream = (CUstream)header;
    if (stream->graph)
        object_destroy(capture_stop(stream), GRAPH);
}

CUstream stream_create(CUcontext context, bool is_blocking) {
    static uint64_t last_id;
    CUstream stream = object_create(STREAM, sizeof *stream, context);
    stream->header.finish = abandon_capture;
    stream->id = ++last_id;
    stream->is_blocking = is_blocking;
    return stream;
}

static CUstream per_thread_stream(CUcontext context) {
    static _Thread_local struct {
        uint64_t context_id;
        CUstream stream;
    } mine[MAX_DEVICES];
    if (mine[context->device].context_id != context->id) {
        mine[context->device].context_id = context->id;
        mine[context->device].stream = stream_create(context, true);
    }
    return mine[context->device].stream;
}

CUresult stream_resolve(CUstream *stream) {
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        TRY(object_check(*stream, STREAM));
        return context_status((*stream)->header.context);
    }
    CUcontext context = current();
    TRY(context_status(context));
    *stream = *stream == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context->legacy_stream;
    return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, operation wanted) {
    TRY(stream_resolve(&stream));
    if (stream->graph)
        return capture_append(stream, wanted);
    TRY(capture_check_stream(stream));
    work_submit(work_in_stream(stream), wanted);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER_CONTEXT();
    VALID(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = stream_create(context, flags != CU_STREAM_NON_BLOCKING);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    ENTER();
    return object_destroy(stream, STREAM);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER();
    TRY(stream_resolve(&stream));
    VALID(context);
    *context = stream->header.context;
    return CUDA_SUCCESS;
}

static CUresult prepare_to_wait(CUstream *stream) {
    TRY(stream_resolve(stream));
    TRY(capture_check_stream(*stream));
    return capture_check_unsafe_call();
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER();
    TRY(prepare_to_wait(&stream));
    return work_wait(work_in_stream(stream));
}

CUresult cuStreamQuery(CUstream stream) {
    ENTER();
    TRY(prepare_to_wait(&stream));
    marker work = work_in_stream(stream);
    return work_was_submitted_to(work) ? work_poll(work) : context_status(work.context);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER_CONTEXT();
    VALID(event);
    *event = object_create(EVENT, sizeof **event, context);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    ENTER();
    return object_destroy(event, EVENT);
}

static CUresult record(CUevent event, marker work) {
    if (event->header.context != work.context)
        return CUDA_ERROR_INVALID_HANDLE;
    event->recorded = work;
    return CUDA_SUCCESS;
}

/* Captures that spread to other streams through events are not simulated. */
CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    TRY(object_check(event, EVENT));
    TRY(stream_resolve(&stream));
    TRY(capture_check_stream(stream));
    return record(event, work_in_stream(stream));
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    ENTER();
    TRY(context_status(context));
    TRY(object_check(event, EVENT));
    TRY(capture_check_context(context));
    return record(event, work_in_context(context));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER();
    TRY(object_check(event, EVENT));
    return stream_submit(stream, (operation){.after = event->recorded});
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event) {
    ENTER();
    TRY(context_status(context));
    TRY(object_check(event, EVENT));
    TRY(capture_check_context(context));
    if (event->recorded.context && work_is_pending(event->recorded))
        work_submit(work_in_context(context), (operation){.after = event->recorded});
    return CUDA_SUCCESS;
}

static CUresult observe(CUevent event, CUresult (*finish)(marker)) {
    TRY(object_check(event, EVENT));
    TRY(context_status(event->header.context));
    TRY(capture_check_unsafe_call());
    return event->recorded.context ? finish(event->recorded) : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER();
    return observe(event, work_poll);
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER();
    return observe(event, work_wait);
}
