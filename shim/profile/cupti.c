#include "shim/profile/cupti.h"

#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <dlfcn.h>

#include "report/cupti_names.h"
#include "shim/intercept/hook.h"
#include "shim/intercept/loader.h"
#include "shim/lock.h"
#include "shim/profile/sites.h"

static const struct {
    CUpti_CallbackId id;
    memory_kind kind;
} watched[] = {
    {CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, KIND_DEVICE},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2, KIND_DEVICE},
    {CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc, KIND_PINNED},
    {CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc_v2, KIND_PINNED},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2, KIND_PINNED},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged, KIND_MANAGED},
    {CUPTI_DRIVER_TRACE_CBID_cuMemCreate, KIND_VIRTUAL},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync, KIND_ASYNC},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz, KIND_ASYNC},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync, KIND_ASYNC},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz, KIND_ASYNC},
};

enum { WATCHED_COUNT = sizeof watched / sizeof *watched };

static atomic_bool was_tried, is_subscribed;
static _Atomic uint64_t shim_calls, driver_calls;

/* Under the state lock. The last takes whatever does not fit. */
static struct {
    const site *origin;
    uint64_t calls, bytes;
} bypasses[MOST_BYPASSES];

/* Each of these calls takes the size second, except the pitched one. */
static uint64_t size_in(CUpti_CallbackId id, const void *parameters) {
    const struct {
        void *result;
        union {
            size_t size;
            size_t *pitch;
        };
        size_t width, height;
    } *given = parameters;
    return id == CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2 ? *given->pitch * given->height
                                                            : given->size;
}

static void count_bypass(const site *origin, uint64_t size) {
    size_t i = 0;
    lock_state();
    while (i < MOST_BYPASSES - 1 && bypasses[i].origin && bypasses[i].origin != origin)
        i++;
    bypasses[i].origin = origin;
    bypasses[i].calls++;
    bypasses[i].bytes += size;
    unlock_state();
}

static void on_driver_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const void *details) {
    (void)data;
    const CUpti_CallbackData *call = details;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || call->callbackSite != CUPTI_API_EXIT ||
        *(const CUresult *)call->functionReturnValue != CUDA_SUCCESS)
        return;
    driver_calls++;
    if (this_thread.inside)
        return;
    __attribute__((cleanup(hook_leave), unused)) bool entered = this_thread.inside = true;
    for (size_t i = 0; i < WATCHED_COUNT; i++)
        if (watched[i].id == id)
            count_bypass(sites_capture(CALLER, watched[i].kind), size_in(id, call->functionParams));
}

/* A copy that the program has already loaded comes first: two copies do not get along. */
static void *open_library(void) {
    static const char *const names[] = {CUPTI_LIBRARY_NAMES};
    enum { NAME_COUNT = sizeof names / sizeof *names };
    void *library = NULL;
    for (size_t i = 0; i < (size_t)2 * NAME_COUNT && !library; i++)
        library = dlopen(names[i % NAME_COUNT],
                         RTLD_LAZY | RTLD_LOCAL | (i < NAME_COUNT ? RTLD_NOLOAD : 0));
    return library;
}

void cupti_start(void) {
    static const char *const names[] = {"cuptiSubscribe", "cuptiEnableCallback"};
    struct {
        __typeof__(cuptiSubscribe) *subscribe;
        __typeof__(cuptiEnableCallback) *enable;
    } cupti;
    if (!config.cupti || atomic_exchange(&was_tried, true))
        return;
    if (!loader_resolve(open_library(), names, sizeof names / sizeof *names, &cupti)) {
        notice(LOG_WARN, "POOLSHIM_CUPTI: libcupti is missing, so there is no cross-check; add its "
                         "folder to LD_LIBRARY_PATH");
        return;
    }
    CUpti_SubscriberHandle subscriber;
    CUptiResult status = cupti.subscribe(&subscriber, on_driver_call, NULL);
    if (status != CUPTI_SUCCESS) {
        notice(LOG_WARN, "POOLSHIM_CUPTI: CUPTI %s (error %d), so there is no cross-check",
               status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? "is taken by another tool"
                                                                        : "cannot start",
               (int)status);
        return;
    }
    for (size_t i = 0; i < WATCHED_COUNT; i++)
        cupti.enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, watched[i].id);
    atomic_store(&is_subscribed, true);
}

CUresult cupti_tally(CUresult status) {
    if (status == CUDA_SUCCESS && atomic_load(&is_subscribed))
        shim_calls++;
    return status;
}

snapshot_cross_check cupti_cross_check(snapshot_site copies[MOST_BYPASSES]) {
    size_t count = 0;
    for (; count < MOST_BYPASSES && bypasses[count].origin; count++) {
        copies[count] = count < MOST_BYPASSES - 1 ? sites_describe(bypasses[count].origin)
                                                  : (snapshot_site){.is_other = true};
        copies[count].counters =
            (snapshot_counters){.calls = bypasses[count].calls, .bytes = bypasses[count].bytes};
    }
    return (snapshot_cross_check){.ran = is_subscribed,
                                  .shim_calls = shim_calls,
                                  .driver_calls = driver_calls,
                                  .bypasses = copies,
                                  .bypass_count = count};
}
