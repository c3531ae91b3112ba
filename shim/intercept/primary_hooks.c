/* References to primary contexts. Libraries retain and release at will, and a release that is not
 * the last must not hold up the threads that allocate. So the references are counted. A count that
 * is too low only costs that delay. */
#include "shim/cache/flush.h"
#include "shim/cache/teardown.h"
#include "shim/intercept/hook.h"

/* The mutex keeps the count in step with the driver's. It comes before the teardown mutex. */
typedef struct {
    pthread_mutex_t mutex; /* all zeros is glibc's initial value */
    unsigned references;
} primary;

static primary primaries[SETTING_MAX_DEVICES];

static primary *lock_primary(CUdevice device) {
    primary *found = &primaries[(unsigned)device % SETTING_MAX_DEVICES];
    pthread_mutex_lock(&found->mutex);
    return found;
}

static bool is_running(CUdevice device) {
    unsigned flags;
    int active = 0;
    driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
    return active;
}

HOOK(cuDevicePrimaryCtxRetain, (CUcontext * retained, CUdevice device)) {
    ENTER(cuDevicePrimaryCtxRetain, (retained, device));
    primary *counted = lock_primary(device);
    bool has_unseen_holder = !counted->references && is_running(device);
    CUresult status;
    RETRY_WHEN_FULL(status, KIND_DEVICE, device, driver.cuDevicePrimaryCtxRetain(retained, device));
    if (status == CUDA_SUCCESS)
        counted->references += has_unseen_holder ? 2 : 1;
    pthread_mutex_unlock(&counted->mutex);
    if (status == CUDA_SUCCESS && retained)
        context_register(*retained, CONTEXT_MAYBE_PRIMARY);
    return status;
}

typedef enum { DROPS_ONE, RESETS, RESETS_AND_DROPS_ALL } effect;

static CUresult end_or_release(CUresult (*call)(CUdevice), CUdevice device, effect what) {
    primary *counted = lock_primary(device);
    bool others_remain = what == DROPS_ONE && counted->references > 1;
    CUresult status = others_remain ? call(device) : teardown_primary(call, device);
    if (others_remain && !is_running(device)) {
        others_remain = false;
        teardown_primary(NULL, device);
    }
    if (what != RESETS)
        counted->references = others_remain ? counted->references - 1 : 0;
    pthread_mutex_unlock(&counted->mutex);
    return status;
}

#define ENDS_PRIMARY(name, what)                          \
    HOOK(name, (CUdevice device)) {                       \
        ENTER(name, (device));                            \
        return end_or_release(driver.name, device, what); \
    }

ENDS_PRIMARY(cuDevicePrimaryCtxRelease, DROPS_ONE)
ENDS_PRIMARY(cuDevicePrimaryCtxRelease_v2, DROPS_ONE)
ENDS_PRIMARY(cuDevicePrimaryCtxReset, RESETS_AND_DROPS_ALL)
ENDS_PRIMARY(cuDevicePrimaryCtxReset_v2, RESETS)
