/* The dynamic loader beneath the shim's own dlsym and dlclose. */
#ifndef POOLSHIM_LOADER_H
#define POOLSHIM_LOADER_H

#include <stdbool.h>
#include <stddef.h>

/* A sanitizer runtime calls dlsym before it can run instrumented code. */
#ifdef __clang__
#define BEFORE_SANITIZERS                             \
    __attribute__((disable_sanitizer_instrumentation, \
                   no_sanitize("address", "thread", "undefined")))
#else
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

typedef void *dlsym_function(void *handle, const char *name);

struct link_map;

dlsym_function *loader_glibc_dlsym(void);

/* Another preloaded library's dlsym, or glibc's. */
dlsym_function *loader_next_dlsym(void);

/* NULL if the address is in no loaded object. */
const struct link_map *loader_object_at(const void *address);

/* How many objects have been loaded and unloaded so far. */
typedef struct {
    unsigned long long loads, unloads;
} loader_history;

loader_history loader_history_now(void);

/* glibc leaves the lock of dl_iterate_phdr held in a child forked during a walk, and the child then
 * hangs in dlopen. So walks and forks give way to each other, though never for long. */
#define WALKING_THE_LOADER \
    __attribute__((cleanup(loader_end_walk), unused)) bool is_walking = loader_begin_walk()

bool loader_begin_walk(void);
void loader_end_walk(const bool *is_walking);
void loader_pause_for_fork(void);
void loader_resume_after_fork(void);
void loader_reset_after_fork(void);

/* Fills `functions` from an open library. False if it lacks one of the names. */
bool loader_resolve(void *library, const char *const *names, size_t count, void *functions);

#endif
