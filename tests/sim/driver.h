/* The inside of the simulated driver.
 *
 * One lock guards everything, and is dropped only while a caller waits for a running kernel. The
 * calls that a cache makes on every hit take no lock: they would otherwise order all threads and
 * hide their races from ThreadSanitizer. Contexts are never freed, so those calls can read them.
 */
#ifndef POOLSHIM_SIM_DRIVER_H
#define POOLSHIM_SIM_DRIVER_H

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pool/budget.h"
#include "tests/sim/heap.h"
#include "tests/sim/sim.h"

enum { DRIVER_VERSION = 13000, MAX_DEVICES = 8, MAX_ARGUMENTS = 8, HOST = -1 };

#define PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define TRY(call)                  \
    do {                           \
        CUresult failure = (call); \
        if (failure)               \
            return failure;        \
    } while (0)
#define VALID(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

static inline void *as_pointer(uint64_t address) {
    return (void *)(uintptr_t)address;
}

/* ---- control.c ---- */

typedef struct {
    int device_count;
    uint64_t device_memory, pinned_memory;
    bool has_pools;
} configuration;

typedef struct {
    uint64_t device_blocks, pool_blocks, pinned_blocks, imported_blocks;
    uint64_t pools, streams, events, pending, faults, stale_handles, device_bytes, pinned_bytes;
} tallies;

typedef struct call_count {
    const char *function;
    _Atomic uint64_t calls;
    struct call_count *next;
} call_count;

extern configuration config;
extern tallies tally;

void require(bool condition, const char *what);
void *allocate(size_t size);
bool driver_lock(void);
void driver_unlock(const bool *held);
CUresult begin_call(call_count *count);

#define LOCK() __attribute__((cleanup(driver_unlock), unused)) const bool held = driver_lock()
#define ENTER_UNLOCKED()                                  \
    static call_count this_call = {.function = __func__}; \
    TRY(begin_call(&this_call))
#define ENTER()       \
    ENTER_UNLOCKED(); \
    LOCK()
/* Declares `context`: the thread's current one, alive and without a fault. */
#define ENTER_CONTEXT()            \
    ENTER();                       \
    CUcontext context = current(); \
    TRY(context_status(context))

/* ---- handles.c ---- */

typedef struct {
    uint64_t start, size;
} range;

/* For tsearch trees of structures that begin with a range; overlapping ranges are equal. */
int compare_ranges(const void *left, const void *right);
void *find_range(void *const *tree, uint64_t address);

typedef enum { STREAM, EVENT, POOL, MODULE, GRAPH, GRAPH_EXEC, ARRAY, PHYSICAL } object_type;

/* Begins every object that a handle names. */
typedef struct object {
    range span;
    object_type type;
    CUcontext context; /* with which it ends, if any */
    int device;
    uint64_t charge; /* device memory that it holds */
    void (*finish)(struct object *);
    struct object *next, **link;
} object;

void *object_create(object_type type, size_t size, CUcontext context);
CUresult object_charge(object *owner, uint64_t bytes);
CUresult object_check(const void *handle, object_type type);
CUresult object_destroy(void *handle, object_type type);
void objects_end_with(CUcontext context);

/* ---- device.c ---- */

CUresult device_check(CUdevice device);
uint64_t device_free_bytes(CUdevice device);
/* Takes memory from a device, or HOST. Pools give up their idle memory if it is needed. */
bool device_charge(CUdevice device, uint64_t bytes);
void device_refund(CUdevice device, uint64_t bytes);

/* ---- context.c ---- */

typedef struct operation operation;

struct CUctx_st {
    CUdevice device;
    bool is_primary;
    unsigned retained;
    _Atomic uint64_t id; /* 0 once destroyed */
    _Atomic int fault;
    _Atomic unsigned unsettled; /* pending operations and captures */
    unsigned peers;             /* bit n: may touch device n's ordinary memory */
    CUstream legacy_stream;
    operation *first, *last;
    CUcontext next;
};

extern CUcontext all_contexts;

CUcontext current(void);
CUresult context_status(CUcontext context);
void context_fault(CUcontext context);

/* ---- work.c ---- */

enum { EVERY_STREAM = 0 };

/* The work submitted to a stream, or to a whole context, up to some moment. */
typedef struct {
    CUcontext context;
    uint64_t stream, sequence;
    bool is_legacy, is_blocking;
} marker;

struct operation {
    marker place;
    marker after;          /* also waits for this, if it has a context */
    sim_kernel_body *body; /* may be NULL */
    uint64_t arguments[MAX_ARGUMENTS];
    uint64_t gate, hold_ns; /* runs until the word at `gate` is set, or for this long */
    uint64_t deadline;
    bool is_release, needed; /* a release runs even in a faulted context */
    operation *next, *previous;
};

marker work_in_context(CUcontext context);
marker work_in_stream(CUstream stream);
void work_submit(marker place, operation wanted);
bool work_is_pending(marker work);
/* The same, but a cuCtxWaitEvent does not count. */
bool work_was_submitted_to(marker work);
/* Both return the context's status, and work_poll may return CUDA_ERROR_NOT_READY. */
CUresult work_wait(marker work);
CUresult work_poll(marker work);

/* ---- stream.c, capture.c ---- */

struct CUstream_st {
    object header;
    uint64_t id;
    bool is_legacy, is_blocking;
    CUgraph graph; /* being captured */
    CUstreamCaptureMode capture_mode;
    pthread_t capturer;
    bool invalidated;
    CUstream next_capturing;
};

CUstream stream_create(CUcontext context, bool is_blocking);
/* Turns a handle, default ones included, into a stream of a healthy context. */
CUresult stream_resolve(CUstream *stream);
/* Submits to, or captures from, an unresolved stream. */
CUresult stream_submit(CUstream stream, operation wanted);

CUresult capture_append(CUstream stream, operation wanted);
CUgraph capture_stop(CUstream stream);
/* These fail, and invalidate the captures concerned, if the call is not allowed now. */
CUresult capture_check_unsafe_call(void);
CUresult capture_check_context(CUcontext context);
CUresult capture_check_stream(CUstream stream);

/* ---- memory.c, mempool.c, ipc.c ---- */

typedef enum { ORDINARY, PINNED, MANAGED, POOLED, GRAPH_OWNED, IMPORTED } block_kind;

typedef struct block {
    range span;         /* as requested */
    uint64_t footprint; /* in its heap */
    uint64_t id;
    block_kind kind;
    CUdevice device;
    CUcontext context; /* NULL for pool memory */
    CUmemoryPool pool;
    heap *home;
    unsigned host_flags;
    unsigned opened; /* times, if imported */
    bool sync_memops;
    bool is_freed;     /* in stream order; earlier work may still touch it */
    uint64_t freed_in; /* that stream, until it takes the block again */
    struct block *next_freed;
} block;

struct CUmemPoolHandle_st {
    object header;
    heap *memory;
    int imported_file; /* -1 for a pool of this process */
    CUmemAllocationHandleType handle_types;
    uint64_t reserved, reserved_high, used, used_high, threshold;
    uint64_t unobserved; /* the most that was busy since the host last waited */
    unsigned accessors;  /* bit n: device n may touch it */
    bool is_exported;
    block *freed; /* blocks whose free is pending */
    CUmemoryPool next;
};

block *block_add(block description);
block *block_containing(uint64_t address); /* freed ones too */
block *block_visible(uint64_t address);
block *block_starting(uint64_t address);
void block_release(block *memory);
void blocks_each(void (*visit)(block *, void *), void *data);
void blocks_end_with(CUcontext context);
CUresult block_allocate(CUdeviceptr *address, uint64_t size, block_kind kind, CUcontext context);

extern _Atomic bool mempools_unsettled;

CUmemoryPool mempool_create(CUdevice device, CUmemAllocationHandleType handle_types);
heap *mempool_heap(CUmemoryPool pool);
void mempool_take_back(block *memory);
void mempools_settle(void);
void mempools_yield(CUdevice device);

void import_release(block *memory);

#endif
