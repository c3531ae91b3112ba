/* The shim's record of a CUDA context, known by its id because a reset keeps the handle.
 *
 * A thread pins a context before it uses it without the state lock. Teardown marks it closing,
 * which bars new pins, and waits for the pins to go; so a pinned context stays alive and listed.
 * A flush may still pin a closing context, until no other kind of pin is left. */
#ifndef POOLSHIM_CONTEXT_H
#define POOLSHIM_CONTEXT_H

#include <pthread.h>

#include "shim/cache/book.h"
#include "shim/intercept/driver.h"

/* Pinned blocks have a shelf for each combination of their flags. */
enum {
    PINNED_FLAG_SETS = 8,
    DEVICE_SHELF = PINNED_FLAG_SETS,
    MANAGED_SHELF,
    STREAM_SHELF,
    SHELVES
};

typedef enum {
    CONTEXT_MAYBE_PRIMARY,
    CONTEXT_CREATED,
    CONTEXT_GREEN, /* a slice of another context; waiting for it proves too little to cache */
} context_role;

typedef struct context context;

struct context {
    unsigned long long id;
    CUcontext handle;
    int device;
    book *book; /* the device's */
    context_role role;

    /* Under the state lock. */
    bool closing, is_ending;         /* the second once only flushes' pins are left */
    bool pool_blocks_are_barred;     /* from reuse: the pool is retired */
    unsigned pins, flush_pins;       /* the second are among the first */
    unsigned frees_since_stream_use; /* 0 while there is no stream to retire */
    uint64_t peer_devices;           /* those that can reach this context's memory */
    shelf *shelves[SHELVES];
    pool_block *doomed;    /* evicted and not yet released; linked by bucket_next */
    pool_block *postponed; /* the same, for blocks whose release waits for the device */
    pool_block *fenced;    /* pinned blocks freed in order, awaiting their event; linked likewise */
    context *next;

    /* Under the backing mutex. */
    pthread_mutex_t backing_mutex;
    CUstream stream;
    CUevent probe, marker;
    bool has_pending_releases; /* on the stream, ahead of the marker */
    CUmemoryPool pool;
    bool pool_is_retired, pool_is_exported, pool_is_lent, pool_failed;
    int pool_descriptor;
    uint64_t pool_refuses_from; /* a size that overflowed the cap since the last release */
    uint64_t pool_untrimmed_since;

    _Atomic(CUevent) fence; /* for ordered frees */
    bool has_pools;
    size_t pitch_alignment;
};

extern context *contexts;

static inline uint64_t device_bit(int device) {
    return UINT64_C(1) << device % 64;
}

/* Under the state lock. */
static inline context *context_find(unsigned long long id) {
    context *found = contexts;
    while (found && found->id != id)
        found = found->next;
    return found;
}

/* Makes a record for this context, or for the current one if `handle` is NULL, unless there is
 * one. Call it without the lock. False if the context is unusable or the host is out of memory. */
bool context_register(CUcontext handle, context_role role);

/* The context, pinned, or NULL. They wait out a teardown, so call them with no lock and no pin. */
context *context_pin(unsigned long long id);
context *context_pin_current(void);

void context_unpin(context *pinned);

/* Calls `visit` on each open context, pinned and without the lock. Call it without the lock. */
void context_each(void (*visit)(context *pinned, void *data), void *data);

/* For a flush: the same, and each closing context that is not yet ending. */
void context_each_alive(void (*visit)(context *pinned, void *data), void *data);

/* The shim's own driver calls run inside a visit: with the context current, its backing mutex
 * held, and the thread in relaxed capture mode so that no capture notices them. */
typedef struct {
    context *context;
    CUstreamCaptureMode previous_mode;
    bool pushed;
    CUresult status; /* make no call unless this is CUDA_SUCCESS */
} context_visit;

context_visit context_enter(context *pinned);
void context_leave(context_visit *visit);

#define VISIT(name, pinned) \
    __attribute__((cleanup(context_leave), unused)) context_visit name = context_enter(pinned)

/* The same without the mutex, for a call that may wait and uses nothing that the mutex guards. */
context_visit context_enter_unlocked(context *pinned);
void context_leave_unlocked(context_visit *visit);

#define VISIT_UNLOCKED(name, pinned)                                              \
    __attribute__((cleanup(context_leave_unlocked), unused)) context_visit name = \
        context_enter_unlocked(pinned)

/* Makes the context current, if it is not, until context_restore(). */
CUresult context_make_current(const context *pinned, bool *pushed);
void context_restore(bool pushed);

/* Within a visit: an event that keeps no time, or NULL. */
CUevent context_new_event(void);

#endif
