/* Tells static cudart from the program around it when the symbols are gone, by x86-64 code. */
#ifndef POOLSHIM_STRIPPED_H
#define POOLSHIM_STRIPPED_H

#include "report/symbols/elf_file.h"

/* Whether the function at `address` loads the name of an allocating call, as each of cudart's
 * entry points does for profilers. */
bool stripped_is_runtime_entry(const elf_file *file, uint64_t address);

/* Whether it only passes its arguments on, as cuda_runtime.h's templates do when unoptimised. */
bool stripped_is_forwarder(const elf_file *file, uint64_t address);

#endif
