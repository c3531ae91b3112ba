/* Pending work. Each context keeps one list in order of submission, and a wait runs only the
 * operations that CUDA's ordering rules oblige it to: the latest schedule that a card could use. */
#include <time.h>

#include "tests/sim/driver.h"

enum { QUEUE_DEPTH = 1024, POLL_NS = 200000 };

static uint64_t last_sequence;
static CUcontext running_in;

static uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

marker work_in_context(CUcontext context) {
    return (marker){.context = context, .stream = EVERY_STREAM, .sequence = last_sequence};
}

marker work_in_stream(CUstream stream) {
    return (marker){stream->header.context, stream->id, last_sequence, stream->is_legacy,
                    stream->is_blocking};
}

/* A cuCtxWaitEvent is in every stream, but orders only what follows it. */
static bool includes(marker work, const operation *earlier) {
    marker place = earlier->place;
    if (place.sequence > work.sequence)
        return false;
    if (work.stream == EVERY_STREAM || place.stream == EVERY_STREAM || work.stream == place.stream)
        return true;
    return work.is_blocking && place.is_blocking && (work.is_legacy || place.is_legacy);
}

/* Marks `work` and all that it depends on. Whatever is marked precedes its dependants. */
static void mark(marker work) {
    for (operation *each = work.context->last; each; each = each->previous) {
        if (each->needed || !includes(work, each))
            continue;
        each->needed = true;
        if (each->after.context)
            mark(each->after);
        bool adds_streams = each->place.is_blocking && each->place.stream != work.stream;
        if (adds_streams && work.stream != EVERY_STREAM)
            mark(each->place);
    }
}

static bool is_still_running(const operation *each) {
    if (!each->hold_ns || now_ns() >= each->deadline)
        return false;
    return block_containing(each->gate) &&
           !__atomic_load_n((uint32_t *)as_pointer(each->gate), __ATOMIC_RELAXED);
}

/* Clears the marks and returns false if a marked kernel has yet to finish. */
static bool marked_can_finish(void) {
    bool can = true;
    for (CUcontext context = all_contexts; context; context = context->next)
        for (operation *each = context->first; each; each = each->next)
            can = can && !(each->needed && is_still_running(each));
    for (CUcontext context = all_contexts; context && !can; context = context->next)
        for (operation *each = context->first; each; each = each->next)
            each->needed = false;
    return can;
}

static operation *earliest_marked(void) {
    operation *earliest = NULL;
    for (CUcontext context = all_contexts; context; context = context->next) {
        operation *each = context->first;
        while (each && !each->needed)
            each = each->next;
        if (each && (!earliest || each->place.sequence < earliest->place.sequence))
            earliest = each;
    }
    return earliest;
}

static void run(operation *due) {
    CUcontext context = running_in = due->place.context;
    if (due->body && (due->is_release || !context->fault))
        due->body(due->arguments);
    *(due->previous ? &due->previous->next : &context->first) = due->next;
    *(due->next ? &due->next->previous : &context->last) = due->previous;
    free(due);
    tally.pending--;
    context->unsettled--;
}

static bool try_to_finish(marker work) {
    mark(work);
    if (!marked_can_finish())
        return false;
    for (operation *due; (due = earliest_marked());)
        run(due);
    return true;
}

CUresult work_poll(marker work) {
    if (!try_to_finish(work))
        return CUDA_ERROR_NOT_READY;
    return context_status(work.context);
}

CUresult work_wait(marker work) {
    while (!try_to_finish(work)) {
        driver_unlock(NULL);
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        driver_lock();
    }
    mempools_settle();
    return context_status(work.context);
}

bool work_is_pending(marker work) {
    for (operation *each = work.context->last; each; each = each->previous)
        if (includes(work, each))
            return true;
    return false;
}

bool work_was_submitted_to(marker work) {
    for (operation *each = work.context->last; each; each = each->previous)
        if (each->place.stream != EVERY_STREAM && includes(work, each))
            return true;
    return false;
}

void work_submit(marker place, operation wanted) {
    CUcontext context = place.context;
    if (context->unsettled > QUEUE_DEPTH && context->first)
        try_to_finish(context->first->place);
    operation *added = allocate(sizeof *added);
    *added = wanted;
    added->place = place;
    added->place.sequence = ++last_sequence;
    added->deadline = wanted.hold_ns ? now_ns() + wanted.hold_ns : 0;
    added->previous = context->last;
    *(context->last ? &context->last->next : &context->first) = added;
    context->last = added;
    tally.pending++;
    context->unsettled++;
}

static bool may_touch(CUcontext context, const block *memory) {
    if (memory->pool)
        return memory->pool->accessors >> context->device & 1;
    return memory->kind == PINNED || memory->kind == MANAGED || memory->kind == IMPORTED ||
           memory->device == context->device || (context->peers >> memory->device & 1);
}

void *sim_touch(uint64_t address, size_t size) {
    const block *memory = block_containing(address);
    if (memory && size <= memory->span.start + memory->span.size - address &&
        may_touch(running_in, memory))
        return as_pointer(address);
    context_fault(running_in);
    return NULL;
}
