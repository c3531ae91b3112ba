/* Finds the library that belongs to this command, installed (even if moved) or in a build tree. */
#ifndef POOLSHIM_LOCATE_H
#define POOLSHIM_LOCATE_H

#define SHIM_FILE_NAME "libpoolshim.so"

/* An absolute path for the caller to free, or NULL. */
char *locate_shim(void);

#endif
