/* The facts in an ELF file that decide whether it can take a preloaded library. */
#ifndef POOLSHIM_INSPECT_BINARY_H
#define POOLSHIM_INSPECT_BINARY_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
    unsigned bits, machine;
    bool is_big_endian;
    bool is_loadable;      /* not an object file or a core dump */
    bool is_library;       /* has no entry point */
    char loader[PATH_MAX]; /* empty if it is statically linked */
    bool links_asan;       /* AddressSanitizer as a shared library */
    bool contains_asan;
    bool shows_cuda; /* has device code, or links the runtime or the driver */
} binary_facts;

/* Returns NULL, or why the open file is not a sound ELF file. */
const char *binary_read(int descriptor, binary_facts *facts);

const char *binary_machine_name(const binary_facts *facts);

#endif
