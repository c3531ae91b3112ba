/* A function's name as people write it: demangled, with its scope, and without its return type,
 * parameters, versioning namespaces and long template arguments. */
#ifndef POOLSHIM_NAMES_H
#define POOLSHIM_NAMES_H

enum { NAME_SIZE_MAX = 256 };

/* Finds the demangler, which name_from_symbol otherwise does when it first needs it. */
void names_prepare(void);

void name_from_symbol(const char *symbol, char name[NAME_SIZE_MAX]);

void name_shorten(const char *demangled, char name[NAME_SIZE_MAX]);

#endif
