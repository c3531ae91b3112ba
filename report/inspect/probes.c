#include "report/inspect/probes.h"
#include "report/cupti_names.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child's verdict is offset, so that a library that calls exit() is not taken for one. */
enum { PROBE_SECONDS = 60, VERDICT_STATUS = 100 };

static void *driver;

/* Calls a driver function, which an old or broken driver may lack. */
#define DRIVER(name, ...)                                                          \
    (dlsym(driver, #name) ? ((__typeof__(&name))dlsym(driver, #name))(__VA_ARGS__) \
                          : CUDA_ERROR_NOT_FOUND)

static verdict driver_fault(verdict result, const char *subject, const char *what,
                            CUresult status) {
    const char *name = NULL;
    if (DRIVER(cuGetErrorName, status, &name) || !name)
        name = status == CUDA_ERROR_NOT_FOUND ? "function missing" : "error";
    return finding(result, subject, "%s: %s (%d)", what, name, (int)status);
}

static CUresult try_pool(CUdevice device, int ordinal) {
    int is_supported = 0;
    CUresult status = DRIVER(cuDeviceGetAttribute, &is_supported,
                             CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device);
    if (status || !is_supported)
        return status ? status : CUDA_ERROR_NOT_SUPPORTED;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal}};
    CUmemoryPool pool = NULL;
    status = DRIVER(cuMemPoolCreate, &pool, &properties);
    return status ? status : DRIVER(cuMemPoolDestroy, pool);
}

static verdict probe_pools(int ordinal) {
    char name[96] = "unnamed", what[192];
    CUdevice device = 0;
    CUresult status = DRIVER(cuDeviceGet, &device, ordinal);
    if (!status) {
        (void)DRIVER(cuDeviceGetName, name, sizeof name - 1, device);
        status = try_pool(device, ordinal);
    }
    if (!status)
        return finding(VERDICT_OK, "pools", "device %d (%s) has memory pools", ordinal, name);
    (void)snprintf(what, sizeof what, "device %d (%s) has no usable pool, so cuMemAlloc backs it",
                   ordinal, name);
    return driver_fault(VERDICT_WARN, "pools", what, status);
}

static verdict probe_driver(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!driver)
        return finding(VERDICT_FAIL, "driver",
                       "%s; install NVIDIA's driver, or give this container a GPU", dlerror());
    int version = 0, count = 0;
    CUresult status = DRIVER(cuInit, 0);
    if (status)
        return driver_fault(VERDICT_FAIL, "driver", "cuInit failed", status);
    if ((status = DRIVER(cuDriverGetVersion, &version)) ||
        (status = DRIVER(cuDeviceGetCount, &count)))
        return driver_fault(VERDICT_FAIL, "driver", "cannot list its version and devices", status);
    if (!dlsym(driver, "cuCtxGetId"))
        return finding(VERDICT_FAIL, "driver", "CUDA %d.%d lacks cuCtxGetId; the shim needs 12.0",
                       version / 1000, version % 1000 / 10);
    verdict result = finding(count ? VERDICT_OK : VERDICT_FAIL, "driver", "CUDA %d.%d, %d device%s",
                             version / 1000, version % 1000 / 10, count, count == 1 ? "" : "s");
    for (int ordinal = 0; ordinal < count; ordinal++)
        result = worse(result, probe_pools(ordinal));
    return result;
}

static verdict probe_optional(const char *subject, void *library, const char *function,
                              const char *loss) {
    void *address = library ? dlsym(library, function) : NULL;
    Dl_info place;
    if (address && dladdr(address, &place))
        return finding(VERDICT_OK, subject, "%s", place.dli_fname);
    const char *cause = dlerror();
    return finding(VERDICT_WARN, subject, "%s; %s", cause ? cause : "not found", loss);
}

static verdict probe_libunwind(void) {
    return probe_optional("libunwind", dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL),
                          "unw_backtrace", "call sites need it (package libunwind8)");
}

static verdict probe_libdw(void) {
    return probe_optional("libdw", dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL), "dwfl_begin",
                          "source files and lines need it (package libdw1)");
}

static verdict probe_cupti(void) {
    static const char *const names[] = {CUPTI_LIBRARY_NAMES};
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    return probe_optional("CUPTI", library, "cuptiSubscribe",
                          "only POOLSHIM_CUPTI needs it (add its folder to LD_LIBRARY_PATH)");
}

static verdict probe_apart(const char *subject, verdict (*probe)(void), verdict if_broken) {
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        alarm(PROBE_SECONDS);
        _exit(VERDICT_STATUS + (int)probe());
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return finding(if_broken, subject, "cannot be tried: %s", strerror(errno));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return finding(if_broken, subject, "did not answer in %d s", PROBE_SECONDS);
    if (WIFSIGNALED(status))
        return finding(if_broken, subject, "crashed: %s", strsignal(WTERMSIG(status)));
    int result = WEXITSTATUS(status) - VERDICT_STATUS;
    if (result < VERDICT_OK || result > VERDICT_FAIL)
        return finding(if_broken, subject, "ended the process with status %d", WEXITSTATUS(status));
    return (verdict)result;
}

verdict check_libraries(void) {
    /* Were it inherited as ignored, there would be no status to wait for. */
    (void)signal(SIGCHLD, SIG_DFL);
    verdict result = probe_apart("driver", probe_driver, VERDICT_FAIL);
    result = worse(result, probe_apart("libunwind", probe_libunwind, VERDICT_WARN));
    result = worse(result, probe_apart("libdw", probe_libdw, VERDICT_WARN));
    return worse(result, probe_apart("CUPTI", probe_cupti, VERDICT_WARN));
}
