#include "shim/intercept/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "shim/clock.h"
#include "shim/lock.h"

#if defined(__x86_64__)
#define FIRST_DLSYM_VERSION "GLIBC_2.2.5"
#else
#define FIRST_DLSYM_VERSION "GLIBC_2.17"
#endif

/* Every glibc keeps the first version, and asking for it passes over unversioned interposers. */
BEFORE_SANITIZERS dlsym_function *loader_glibc_dlsym(void) {
    static void *known;
    void *function = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!function) {
        function = dlvsym(RTLD_NEXT, "dlsym", FIRST_DLSYM_VERSION);
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);
    }
    return (dlsym_function *)function;
}

BEFORE_SANITIZERS dlsym_function *loader_next_dlsym(void) {
    static void *known;
    void *function = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!function) {
        function = loader_glibc_dlsym()(RTLD_NEXT, "dlsym");
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);
    }
    return (dlsym_function *)function;
}

const struct link_map *loader_object_at(const void *address) {
    Dl_info info;
    void *object = NULL;
    return dladdr1(address, &info, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

#define LONGEST_GIVING_WAY (SECOND / 4)

static atomic_uint walks, forks;

static void give_way_to(const atomic_uint *others) {
    uint64_t deadline = clock_precise() + LONGEST_GIVING_WAY;
    for (unsigned attempt = 0; atomic_load(others) && clock_precise() < deadline; attempt++)
        back_off(attempt);
}

bool loader_begin_walk(void) {
    walks++;
    if (atomic_load(&forks)) {
        walks--;
        give_way_to(&forks);
        walks++;
    }
    return true;
}

void loader_end_walk(const bool *is_walking) {
    (void)is_walking;
    walks--;
}

void loader_pause_for_fork(void) {
    forks++;
    give_way_to(&walks);
}

void loader_resume_after_fork(void) {
    forks--;
}

void loader_reset_after_fork(void) {
    walks = 0;
    forks = 0;
}

static int read_history(struct dl_phdr_info *object, size_t size, void *history) {
    (void)size;
    *(loader_history *)history = (loader_history){object->dlpi_adds, object->dlpi_subs};
    return 1;
}

loader_history loader_history_now(void) {
    WALKING_THE_LOADER;
    loader_history history = {0};
    dl_iterate_phdr(read_history, &history);
    return history;
}

bool loader_resolve(void *library, const char *const *names, size_t count, void *functions) {
    bool complete = library;
    for (size_t i = 0; i < count && complete; i++) {
        void *function = loader_glibc_dlsym()(library, names[i]);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
        complete = function;
    }
    (void)dlerror();
    return complete;
}
