/* poolshim's optional API, for C and C++.
 *
 * Include it and build as before: there is no link flag. Each function finds its namesake in the
 * preloaded library; without the shim it does nothing and returns POOLSHIM_NOT_LOADED.
 * All are thread-safe. Those that need a device use the calling thread's current CUDA context,
 * or, as the CUDA runtime would, device 0's primary context if there is none.
 */
#ifndef POOLSHIM_H
#define POOLSHIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    POOLSHIM_OK = 0,
    POOLSHIM_NOT_LOADED = 1, /* no shim, or it is turned off */
    POOLSHIM_INVALID_ARGUMENT = 2,
    POOLSHIM_OUT_OF_MEMORY = 3,
    POOLSHIM_NOT_SUPPORTED = 4, /* the device has no memory pools */
    POOLSHIM_CUDA_ERROR = 5     /* no driver or device, a faulted context or a broken capture */
} poolshim_status;

/* Fields are only ever appended. Device figures are summed over the devices. */
typedef struct {
    uint64_t calls;           /* successful allocations */
    uint64_t hits;            /* those served from the cache */
    double hit_rate;          /* hits / calls; 0 before the first call */
    uint64_t allocated_bytes; /* requested by all calls so far */
    uint64_t live_bytes;
    uint64_t peak_bytes; /* of live_bytes, since the last poolshim_reset_peak() */
    uint64_t idle_bytes;
    uint64_t persistent_bytes;
    uint64_t live_count;
    uint64_t configured_bytes; /* the most that may lie idle; 0 until first use */
    uint64_t initial_bytes;    /* reserved at first use */
    uint64_t fallback_in_use;  /* 1 if a device's misses go to cuMemAlloc instead of a pool */
} poolshim_stats;

typedef enum { POOLSHIM_DEVICE = 0, POOLSHIM_PINNED = 1 } poolshim_memory;

/* A flag for the allocating functions. */
#define POOLSHIM_ZERO 1u

/* cudaStream_t and CUstream; cudaMemPool_t and CUmemoryPool. */
struct CUstream_st;
struct CUmemPoolHandle_st;

#ifdef POOLSHIM_BUILDING_LIBRARY
#define POOLSHIM_FUNCTION(name, parameters, arguments) \
    __attribute__((visibility("default"))) poolshim_status name parameters;
#else
#include <dlfcn.h>
#include <string.h>
/* The null handle is RTLD_DEFAULT, which strict C modes hide. */
#define POOLSHIM_FUNCTION(name, parameters, arguments)                          \
    static __inline__ __attribute__((unused)) poolshim_status name parameters { \
        static void *found;                                                     \
        poolshim_status(*function) parameters;                                  \
        void *address = __atomic_load_n(&found, __ATOMIC_RELAXED);              \
        if (!address) {                                                         \
            address = dlsym(NULL, #name);                                       \
            if (!address) {                                                     \
                (void)dlerror();                                                \
                address = &found;                                               \
            }                                                                   \
            __atomic_store_n(&found, address, __ATOMIC_RELAXED);                \
        }                                                                       \
        if (address == (void *)&found)                                          \
            return POOLSHIM_NOT_LOADED;                                         \
        memcpy(&function, &address, sizeof function);                           \
        return function arguments;                                              \
    }
#endif

/* clang-format off */

/* Tags the calling thread's allocations until the matching pop. Tags nest; the name is copied. */
POOLSHIM_FUNCTION(poolshim_tag_push, (const char *name), (name))
POOLSHIM_FUNCTION(poolshim_tag_pop, (void), ())

/* Pass sizeof *stats as `size`. Fields that the loaded shim does not know are zeroed. */
POOLSHIM_FUNCTION(poolshim_get_stats, (poolshim_memory memory, poolshim_stats *stats, size_t size),
                  (memory, stats, size))

/* Restarts peak_bytes from live_bytes. The reports keep the peak of the whole run. */
POOLSHIM_FUNCTION(poolshim_reset_peak, (void), ())

/* Writes the reports now, to where the settings send them. */
POOLSHIM_FUNCTION(poolshim_report, (void), ())

/* Give every idle block back to the system. May wait for the device. */
POOLSHIM_FUNCTION(poolshim_flush_device, (void), ())
POOLSHIM_FUNCTION(poolshim_flush_pinned, (void), ())

/* Gives idle device memory back, oldest first, until each device keeps at most `keep_bytes`. */
POOLSHIM_FUNCTION(poolshim_trim, (size_t keep_bytes), (keep_bytes))

/* Replaces POOLSHIM_RELEASE_THRESHOLD, for present and future pools. */
POOLSHIM_FUNCTION(poolshim_set_release_threshold, (uint64_t bytes), (bytes))

/* The context's cudaMemPool, valid until the context ends. Do not destroy it. */
POOLSHIM_FUNCTION(poolshim_get_pool, (struct CUmemPoolHandle_st **pool), (pool))

/* Allocate and free device memory in stream order, also inside a graph capture. `tag` may be NULL
 * and `flags` is 0 or POOLSHIM_ZERO. The null stream is the legacy default stream. */
POOLSHIM_FUNCTION(poolshim_malloc_async,
                  (void **pointer, size_t size, struct CUstream_st *stream, const char *tag,
                   unsigned flags),
                  (pointer, size, stream, tag, flags))
POOLSHIM_FUNCTION(poolshim_free_async, (void *pointer, struct CUstream_st *stream),
                  (pointer, stream))

/* Memory that is ready at once and survives poolshim_reset(). Freeing it waits for the device. */
POOLSHIM_FUNCTION(poolshim_malloc_persistent,
                  (void **pointer, size_t size, poolshim_memory memory, const char *tag,
                   unsigned flags),
                  (pointer, size, memory, tag, flags))
POOLSHIM_FUNCTION(poolshim_free_persistent, (void *pointer), (pointer))

/* Waits for the device and frees what poolshim_malloc_async() gave outside a capture: never a
 * persistent block, a graph's, or one of the program's own. Refused during a capture. */
POOLSHIM_FUNCTION(poolshim_reset, (void), ())

/* clang-format on */

#undef POOLSHIM_FUNCTION

#ifdef __cplusplus
}
#endif

#endif
