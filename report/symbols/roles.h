/* Whose code a frame is, judged by its module, its function and its source file. */
#ifndef POOLSHIM_ROLES_H
#define POOLSHIM_ROLES_H

#include <stdbool.h>

typedef enum {
    ROLE_USER,
    ROLE_WRAPPER,     /* only passes a request on: the shim, CUDA, containers, allocators, libc */
    ROLE_LIBRARY,     /* allocates for its own ends, like cuFFT; named beside the user's line */
    ROLE_FRAMEWORK,   /* a library that is blamed when its caller is a script, like PyTorch */
    ROLE_INTERPRETER, /* the user's own lines are above it, and not native code */
} frame_role;

frame_role role_of_module(const char *path);

/* For a frame in a module of the user's. `function` is shortened; `file` may be empty. */
frame_role role_of_function(const char *function, const char *file);

/* Whether a framework's function merely obtains memory for another. */
bool is_framework_allocator(const char *function);

bool is_runtime_entry(const char *function);

#endif
