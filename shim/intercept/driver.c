#include "shim/intercept/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "shim/intercept/loader.h"
#include "shim/lock.h"

#define NAME_OF(name, ...) #name,
#define HOOK_OF(name, ...) (void *)hook_##name,
static const char *const names[] = {HOOKED_FUNCTIONS(NAME_OF) RETRIED_FUNCTIONS(NAME_OF)
                                        CALLED_FUNCTIONS(NAME_OF)};
static void *const hooks[] = {HOOKED_FUNCTIONS(HOOK_OF) RETRIED_FUNCTIONS(HOOK_OF)};

enum { FUNCTION_COUNT = sizeof names / sizeof *names, HOOK_COUNT = sizeof hooks / sizeof *hooks };

enum { NEWEST_KNOWN_VERSION = 13000 };

typedef struct {
    void *bare[FUNCTION_COUNT], *next[FUNCTION_COUNT];
    const struct link_map *interposer[FUNCTION_COUNT];
} addresses;

_Static_assert(sizeof(driver_table) == FUNCTION_COUNT * sizeof(void *), "one pointer per name");

driver_table driver, bare_driver;
static addresses found;
static atomic_bool loaded;

static CUresult not_supported(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Preloaded objects come before glibc; a namesake in a library opened later is no interposer. */
static const struct link_map *interposer_at(const void *function) {
    const struct link_map *owner = loader_object_at(function);
    const struct link_map *glibc = loader_object_at((void *)loader_glibc_dlsym());
    const struct link_map *earlier = glibc ? glibc->l_prev : NULL;
    while (earlier && earlier != owner)
        earlier = earlier->l_prev;
    return earlier;
}

static void resolve(addresses *table, void *library) {
    dlsym_function *lookup = loader_glibc_dlsym();
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        void *bare = lookup(library, names[i]);
        void *next = lookup(RTLD_NEXT, names[i]);
        table->interposer[i] = next && next != bare ? interposer_at(next) : NULL;
        table->bare[i] = bare ? bare : (void *)not_supported;
        table->next[i] = table->interposer[i] ? next : table->bare[i];
    }
}

/* Racing threads each resolve a copy: waiting for one another while one of them holds the
 * loader's lock, in a constructor, would deadlock. */
static void publish(const addresses *table) {
    lock_state();
    if (!atomic_load(&loaded)) {
        found = *table;
        memcpy(&driver, table->next, sizeof driver);
        memcpy(&bare_driver, table->bare, sizeof bare_driver);
        atomic_store(&loaded, true);
    }
    unlock_state();
}

bool driver_load(bool may_open) {
    if (atomic_load(&loaded))
        return true;
    /* The handle is never closed, so the addresses stay good. */
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL | (may_open ? 0 : RTLD_NOLOAD));
    if (library) {
        addresses table;
        resolve(&table, library);
        publish(&table);
    }
    (void)dlerror();
    return library;
}

static int is_driver(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size, (void)data;
    return strstr(object->dlpi_name, "/libcuda.so") != NULL;
}

bool driver_is_in_process(void) {
    return atomic_load(&loaded) || dl_iterate_phdr(is_driver, NULL);
}

bool driver_provides(const void *function) {
    return function != (void *)not_supported;
}

bool driver_name_is_hooked(const char *name) {
    for (size_t i = 0; i < HOOK_COUNT; i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

void *driver_hook_for(const void *function) {
    for (size_t i = 0; i < HOOK_COUNT; i++)
        if (function == found.bare[i] || function == found.next[i])
            return hooks[i];
    return NULL;
}

/* The version at which cuGetProcAddress gives the signature that the hook has. */
static int version_of(const char *name) {
    static const struct {
        const char *name;
        int version;
    } superseded[] = {
        {"cuCtxCreate_v2", 3020},
        {"cuCtxCreate_v3", 11040},
        {"cuCtxDestroy", 2000},
        {"cuDevicePrimaryCtxRelease", 7000},
        {"cuDevicePrimaryCtxReset", 7000},
        {"cuGetProcAddress", 11030},
        {"cuGraphInstantiate", 10000},
        {"cuGraphInstantiate_v2", 11000},
        {"cuIpcOpenMemHandle", 4010},
        {"cuStreamBeginCapture", 10000},
        {"cuStreamBeginCapture_ptsz", 10000},
        {"cuStreamDestroy", 2000},
    };
    for (size_t i = 0; i < sizeof superseded / sizeof *superseded; i++)
        if (!strcmp(name, superseded[i].name))
            return superseded[i].version;
    int version = 0;
    bare_driver.cuDriverGetVersion(&version);
    return version < NEWEST_KNOWN_VERSION ? version : NEWEST_KNOWN_VERSION;
}

static bool is_entry_point_of(size_t hook, const char *name, const void *function) {
    size_t length = strlen(name);
    if (strncmp(names[hook], name, length) != 0 ||
        (names[hook][length] && names[hook][length] != '_') || !driver_provides(found.bare[hook]))
        return false;
    void *known = NULL;
    cuuint64_t flags = strstr(names[hook], "_ptsz") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                                    : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    bare_driver.cuGetProcAddress_v2(name, &known, version_of(names[hook]), flags, NULL);
    return known == function;
}

void *driver_hook_for_entry_point(const char *name, const void *function) {
    void *hook = driver_hook_for(function);
    for (size_t i = 0; i < HOOK_COUNT && function && !hook; i++)
        if (is_entry_point_of(i, name, function))
            hook = hooks[i];
    return hook;
}

bool driver_owns(const void *function) {
    for (size_t i = 0; i < HOOK_COUNT; i++)
        if (function == found.bare[i])
            return true;
    return false;
}

bool driver_is_interposer_code(const void *address) {
    const struct link_map *object = NULL;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        if (found.interposer[i] && !object)
            object = loader_object_at(address);
        if (found.interposer[i] && found.interposer[i] == object)
            return true;
    }
    return false;
}
