/* A process's counters at one moment, with addresses in place of names.
 * The shim copies them out under its lock; everything slow happens to the copy. */
#ifndef POOLSHIM_SNAPSHOT_H
#define POOLSHIM_SNAPSHOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "report/kind.h"

enum { BUILD_ID_MAX = 32 };

/* Recorded when a stack first passes through it, so it outlives a dlclose. */
typedef struct {
    const char *path; /* absolute */
    uint8_t build_id[BUILD_ID_MAX];
    uint8_t build_id_size; /* 0 if it has none */
} snapshot_module;

typedef struct {
    const snapshot_module *module; /* NULL for generated code; equal modules share a pointer */
    uint64_t offset;               /* the return address less the module's load bias */
} snapshot_frame;

/* Byte counts are bytes requested. */
typedef struct {
    uint64_t calls; /* successful allocations */
    uint64_t hits;  /* in observe mode, those that a cache would have served */
    uint64_t frees, failures;
    uint64_t bytes, min_size, max_size;
    uint64_t live_bytes, live_blocks;
    uint64_t reclaimed_bytes, reclaimed_blocks; /* never freed, but gone with their context */
    uint64_t peak_live_bytes;
    uint64_t bytes_at_peak;   /* live when all sites of this kind together peaked */
    uint64_t lifetime_ns;     /* summed over the freed blocks */
    uint64_t max_lifetime_ns; /* of a freed block */
    uint64_t driver_ns;       /* in the driver, obtaining and releasing this site's blocks */
    uint64_t wait_ns;         /* waiting for the device while freeing this site's blocks */
    /* Calls that really reached cuMemAlloc or cuMemHostAlloc, or grew the pool, and their time:
     * the measure of what a hit saves. In observe mode the time includes the frees. */
    uint64_t full_price_calls, full_price_ns;
} snapshot_counters;

/* One distinct stack, kind and tag. */
typedef struct {
    uint32_t id; /* the trace's Site column */
    memory_kind kind;
    bool is_other;                /* gathers whatever came after the site table filled */
    const char *tag;              /* nested tags joined by '/'; NULL for none */
    const snapshot_frame *frames; /* innermost first, from the caller of the driver function */
    uint32_t frame_count;
    snapshot_counters counters;
} snapshot_site;

/* One kind of memory on one device. Pinned memory has a single account, with device -1. */
typedef struct {
    memory_kind kind;
    int device;
    char name[96]; /* the card's */
    uint64_t capacity;
    const char *backing;        /* "mempool", "native" or "none" */
    const char *backing_reason; /* why not mempool, or NULL */
    uint64_t calls, hits, frees, failures, bytes;
    uint64_t live_bytes, live_blocks, peak_live_bytes;
    uint64_t idle_bytes, peak_held_bytes; /* held is live + idle, rounding included */
    uint64_t budget_evictions, idle_evictions, out_of_memory_flushes;
} snapshot_account;

/* The highest values between the previous point and this one, summed over the devices. */
typedef struct {
    uint64_t time_ns;
    uint64_t live[CACHED_KIND_COUNT], held[CACHED_KIND_COUNT];
} snapshot_point;

/* What CUPTI saw of the driver's allocating calls. */
typedef struct {
    bool ran;
    uint64_t shim_calls;   /* those that the shim counts itself as having made */
    uint64_t driver_calls; /* those that CUPTI saw */
    /* Allocations that went around the shim, by stack; only calls and bytes are filled. */
    const snapshot_site *bypasses;
    size_t bypass_count;
} snapshot_cross_check;

typedef struct {
    const char *mode; /* "cache" or "observe", as in effect */
    bool is_final;
    uint64_t elapsed_ns;
    const snapshot_account *accounts; /* none if CUDA ran and nothing was intercepted */
    size_t account_count;
    const snapshot_site *sites;
    size_t site_count;
    const snapshot_point *points;
    size_t point_count;
    snapshot_cross_check cross_check;
} snapshot;

#endif
