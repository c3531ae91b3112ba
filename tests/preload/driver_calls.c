#include "tests/preload/scenario.h"

enum { RUNTIME_VERSION = 12000 };

driver_calls cu, per_thread, raw;
void *driver_library;

void *unhooked_dlsym(void *library, const char *name) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    void *glibc = dlopen("libdl.so.2", RTLD_NOW);
    void *(*lookup)(void *, const char *) = NULL;
    CHECK(glibc);
    for (size_t i = 0; i < COUNT(versions) && !lookup; i++)
        lookup = dlvsym(glibc, "dlsym", versions[i]);
    CHECK(lookup);
    return lookup(library, name);
}

static void *fetch(lookup_function *lookup, const char *name, int version, cuuint64_t flags) {
    void *function = NULL;
    if (lookup(name, &function, version, flags, NULL) || !function)
        fail(__FILE__, __LINE__, "the driver has no %s", name);
    return function;
}

static void fill_table(driver_calls *table, lookup_function *first, cuuint64_t flags) {
    CHECK(first);
    lookup_function *lookup = fetch(first, "cuGetProcAddress", RUNTIME_VERSION, 0);
    table->GetProcAddress = lookup;
#define FETCH(name) table->name = fetch(lookup, "cu" #name, RUNTIME_VERSION, flags);
    DRIVER_CALLS(FETCH)
    table->CtxCreate = fetch(lookup, "cuCtxCreate", 3020, flags);
    table->DevicePrimaryCtxReset = fetch(lookup, "cuDevicePrimaryCtxReset", 7000, flags);
}

void fetch_driver_calls(void) {
    if (driver_library)
        return;
    driver_library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver_library)
        fail(__FILE__, __LINE__, "%s", dlerror());
    lookup_function *hooked = dlsym(driver_library, "cuGetProcAddress_v2");
    fill_table(&cu, hooked, CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    fill_table(&per_thread, hooked, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    fill_table(&raw, unhooked_dlsym(driver_library, "cuGetProcAddress_v2"),
               CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    CHECK(is_simulated() == (dlsym(driver_library, "sim_counter") != NULL));
}
