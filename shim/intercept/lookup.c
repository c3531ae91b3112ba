/* The routes by which a program finds driver functions at run time. Each does the real look-up
 * first and substitutes a hook only for the very function that the hook wraps. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "shim/intercept/hook.h"
#include "shim/intercept/loader.h"
#include "shim/profile/stack_trie.h"

typedef struct {
    void *answer;
    dlsym_function *jump_to;
} dlsym_route;

dlsym_route route_dlsym(void *handle, const char *name, const void *caller);

static bool is_own(const void *function) {
    return function && loader_object_at(function) == loader_object_at((void *)route_dlsym);
}

/* The part of the caller's RTLD_DEFAULT scope that a local plugin adds. */
static void *find_near(const void *caller, const char *name) {
    const struct link_map *object = loader_object_at(caller);
    void *handle =
        object && *object->l_name ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = handle ? loader_glibc_dlsym()(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return is_own(function) ? NULL : function;
}

static void *hook_or_same(void *function, const void *caller) {
    bool wraps = driver_load(false) && !driver_is_interposer_code(caller) && runtime_start();
    void *hook = wraps ? driver_hook_for(function) : NULL;
    (void)dlerror();
    return hook ? hook : function;
}

/* The shim's exports must not turn a miss into a hit, nor hide a namesake. */
static void *answer_without_own_export(void *handle, const char *name, const void *caller) {
    void *function = loader_glibc_dlsym()(RTLD_NEXT, name);
    if (!function && handle == RTLD_DEFAULT)
        function = find_near(caller, name);
    if (function)
        return hook_or_same(function, caller);
    /* Fails again, for dlerror(). Volatile, or the call would leave by a jump. */
    void *volatile miss = loader_glibc_dlsym()(RTLD_NEXT, name);
    return miss;
}

static __attribute__((noinline)) dlsym_route route_driver_name(void *handle, const char *name,
                                                               const void *caller) {
    const dlsym_route onward = {.jump_to = loader_next_dlsym()};
    if (this_thread.inside || !driver_name_is_hooked(name))
        return onward;
    __attribute__((cleanup(hook_leave), unused)) bool entered = this_thread.inside = true;
    void *function = loader_glibc_dlsym()(handle, name);
    if (is_own(function))
        return (dlsym_route){.answer = answer_without_own_export(handle, name, caller)};
    if (!function || !driver_load(false) || !driver_owns(function))
        return onward;
    void *hook = hook_or_same(function, caller);
    return hook == function ? onward : (dlsym_route){.answer = hook};
}

/* RTLD_NEXT needs no help: from ahead of the shim it finds the exports, and from behind it must
 * not. */
BEFORE_SANITIZERS __attribute__((used)) dlsym_route route_dlsym(void *handle, const char *name,
                                                                const void *caller) {
    if (handle != RTLD_NEXT && name && name[0] == 'c' && name[1] == 'u')
        return route_driver_name(handle, name, caller);
    dlsym_route onward;
    onward.answer = NULL;
    onward.jump_to = loader_next_dlsym();
    return onward;
}

/* Another library may be loaded at the same addresses, and must not inherit its call sites. */
EXPORTED int dlclose(void *handle) {
    static void *next;
    void *function = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (!function) {
        function = loader_glibc_dlsym()(RTLD_NEXT, "dlclose");
        __atomic_store_n(&next, function, __ATOMIC_RELAXED);
    }
    if (!runtime_is_active())
        return ((int (*)(void *))function)(handle);
    unsigned long long unloads = loader_history_now().unloads;
    int result = ((int (*)(void *))function)(handle);
    if (loader_history_now().unloads != unloads)
        stack_trie_invalidate();
    return result;
}

static CUresult substitute(CUresult status, const char *name, void **function) {
    void *hook =
        status == CUDA_SUCCESS && function ? driver_hook_for_entry_point(name, *function) : NULL;
    if (hook)
        *function = hook;
    return status;
}

HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags)) {
    ENTER(cuGetProcAddress, (name, function, version, flags));
    return substitute(driver.cuGetProcAddress(name, function, version, flags), name, function);
}

HOOK(cuGetProcAddress_v2,
     (const char *name, void **function, int version, cuuint64_t flags, void *outcome)) {
    ENTER(cuGetProcAddress_v2, (name, function, version, flags, outcome));
    return substitute(driver.cuGetProcAddress_v2(name, function, version, flags, outcome), name,
                      function);
}

/* Otherwise a program linked to a shared AddressSanitizer refuses to start behind any preload.
 * The shim replaces nothing that the sanitizer must see first. */
EXPORTED const char *sanitizer_defaults(void) __asm__("__asan_default_options");
BEFORE_SANITIZERS const char *sanitizer_defaults(void) {
    return "verify_asan_link_order=0";
}
