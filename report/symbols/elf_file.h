/* A module's file, mapped read-only. Every offset in it is checked, since it may have been cut
 * short or replaced after the program loaded it. Symbols need no library this way, and a whole
 * module's addresses are named in one pass. */
#ifndef POOLSHIM_ELF_FILE_H
#define POOLSHIM_ELF_FILE_H

#include "report/snapshot.h"

typedef struct {
    const unsigned char *bytes; /* NULL when closed */
    size_t size;
    int descriptor;
} elf_file;

typedef struct {
    uint64_t address;
    const char *name; /* set if a function covers the address; valid while the file is open */
    uint64_t start;
} symbol_query;

/* False unless `path` is an ELF file with the module's build id. */
bool elf_file_open(elf_file *file, const char *path, const snapshot_module *module);

/* Finds the module's detached debug information, by build id or .gnu_debuglink. */
bool elf_file_open_debug(elf_file *debug, const elf_file *file, const snapshot_module *module);

void elf_file_close(elf_file *file);

bool elf_file_has_dwarf(const elf_file *file);

/* The queries are sorted by address. */
void elf_file_name_addresses(const elf_file *file, symbol_query *const *queries, size_t count);

/* The bytes that are loaded at `address`, or NULL if fewer than `size` are. */
const unsigned char *elf_file_loaded(const elf_file *file, uint64_t address, uint64_t size);

/* The bounds of the function around `address`, from the unwind table, which stripping keeps. */
bool elf_file_function_at(const elf_file *file, uint64_t address, uint64_t *start, uint64_t *end);

#endif
