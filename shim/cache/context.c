#include "shim/cache/context.h"

#include <stdlib.h>

#include "shim/cache/capture.h"
#include "shim/cache/ordered.h"
#include "shim/cache/teardown.h"
#include "shim/lock.h"

context *contexts;

CUresult context_make_current(const context *pinned, bool *pushed) {
    CUcontext current = NULL;
    *pushed = false;
    if (driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == pinned->handle)
        return CUDA_SUCCESS;
    CUresult status = driver.cuCtxPushCurrent_v2(pinned->handle);
    *pushed = status == CUDA_SUCCESS;
    return status;
}

void context_restore(bool pushed) {
    CUcontext popped;
    if (pushed)
        driver.cuCtxPopCurrent_v2(&popped);
}

static bool describe(context *fresh) {
    bool pushed;
    int has_pools = 0;
    int alignment = 0;
    bool known = context_make_current(fresh, &pushed) == CUDA_SUCCESS &&
                 driver.cuCtxGetDevice(&fresh->device) == CUDA_SUCCESS;
    context_restore(pushed);
    fresh->book = known ? book_open(KIND_DEVICE, fresh->device) : NULL;
    if (!fresh->book)
        return false;
    driver.cuDeviceGetAttribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                fresh->device);
    driver.cuDeviceGetAttribute(&alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, fresh->device);
    fresh->has_pools = has_pools;
    fresh->pitch_alignment = (size_t)alignment;
    return true;
}

static bool is_registered(unsigned long long id) {
    lock_state();
    bool found = context_find(id);
    unlock_state();
    return found;
}

static void enlist(context *fresh) {
    lock_state();
    bool is_first = !context_find(fresh->id);
    if (is_first) {
        fresh->next = contexts;
        contexts = fresh;
    }
    unlock_state();
    if (!is_first)
        free(fresh);
}

static bool add_record(CUcontext handle, context_role role) {
    unsigned long long id;
    if ((!handle && driver.cuCtxGetCurrent(&handle) != CUDA_SUCCESS) || !handle ||
        driver.cuCtxGetId(handle, &id) != CUDA_SUCCESS)
        return false;
    if (is_registered(id))
        return true;
    teardown_predecessors(handle, id);
    context *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return false;
    *fresh = (context){.id = id,
                       .handle = handle,
                       .role = role,
                       .backing_mutex = PTHREAD_MUTEX_INITIALIZER,
                       .pool_descriptor = -1};
    bool known = describe(fresh);
    if (known)
        enlist(fresh);
    else
        free(fresh);
    return known;
}

/* Every thread that comes by the context must settle, not only the one that records it. */
bool context_register(CUcontext handle, context_role role) {
    bool is_known = add_record(handle, role);
    if (!ordered_is_in_force())
        ordered_settle();
    return is_known;
}

context *context_pin(unsigned long long id) {
    context *found;
    lock_state();
    for (unsigned attempt = 0; (found = context_find(id)) && found->closing; attempt++)
        yield_state(attempt);
    if (found)
        found->pins++;
    unlock_state();
    return found;
}

context *context_pin_current(void) {
    unsigned long long id;
    if (driver.cuCtxGetId(NULL, &id) != CUDA_SUCCESS)
        return NULL;
    context *found = context_pin(id);
    return found || !context_register(NULL, CONTEXT_MAYBE_PRIMARY) ? found : context_pin(id);
}

void context_unpin(context *pinned) {
    lock_state();
    pinned->pins--;
    unlock_state();
}

static void visit_each(void (*visit)(context *pinned, void *data), void *data, bool closing_too) {
    lock_state();
    for (context *each = contexts; each; each = each->next) {
        if ((closing_too ? each->is_ending : each->closing) || each->role == CONTEXT_GREEN)
            continue;
        each->pins++;
        each->flush_pins += closing_too;
        unlock_state();
        visit(each, data);
        lock_state();
        each->pins--;
        each->flush_pins -= closing_too;
    }
    unlock_state();
}

void context_each(void (*visit)(context *pinned, void *data), void *data) {
    visit_each(visit, data, false);
}

void context_each_alive(void (*visit)(context *pinned, void *data), void *data) {
    visit_each(visit, data, true);
}

/* A context can end unseen, and its stream and events with it. */
context_visit context_enter_unlocked(context *pinned) {
    context_visit visit = {.context = pinned, .previous_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    unsigned long long id;
    visit.status = driver.cuThreadExchangeStreamCaptureMode(&visit.previous_mode);
    if (visit.status == CUDA_SUCCESS)
        visit.status = driver.cuCtxGetId(pinned->handle, &id);
    if (visit.status == CUDA_SUCCESS)
        visit.status = id == pinned->id ? context_make_current(pinned, &visit.pushed)
                                        : CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return visit;
}

void context_leave_unlocked(context_visit *visit) {
    context_restore(visit->pushed);
    capture_restore_mode(&visit->previous_mode);
}

context_visit context_enter(context *pinned) {
    pthread_mutex_lock(&pinned->backing_mutex);
    return context_enter_unlocked(pinned);
}

void context_leave(context_visit *visit) {
    context_leave_unlocked(visit);
    pthread_mutex_unlock(&visit->context->backing_mutex);
}

CUevent context_new_event(void) {
    CUevent event = NULL;
    return driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS ? event : NULL;
}
