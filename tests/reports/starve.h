/* Fails one chosen call of malloc, calloc or realloc, in the program and its libraries alike.
 * The loader and libdw are spared: they have unchecked allocations of their own.
 * Under a sanitizer, which has its own malloc, it fails none. */
#ifndef POOLSHIM_TESTS_STARVE_H
#define POOLSHIM_TESTS_STARVE_H

#include <stdbool.h>

void starve_after(long count);
bool starve_is_pending(void);

#endif
