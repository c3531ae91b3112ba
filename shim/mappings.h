/* The files that this process has mapped, as the kernel names them. */
#ifndef POOLSHIM_MAPPINGS_H
#define POOLSHIM_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

/* The path, which the caller frees, or NULL. */
char *mapped_file_at(uintptr_t address);

bool maps_file_under(const char *prefix);

#endif
