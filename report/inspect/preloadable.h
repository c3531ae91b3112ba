/* Whether the loader will put the shim into a program. Nothing that is examined is run. */
#ifndef POOLSHIM_INSPECT_PRELOADABLE_H
#define POOLSHIM_INSPECT_PRELOADABLE_H

#include "report/inspect/finding.h"

/* `path` is NULL if the library was not found. */
verdict check_shim(const char *path);

/* A name with no slash is sought in PATH. A script is judged by its interpreter. */
verdict check_program(const char *name);

#endif
