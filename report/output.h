/* Files written from inside the host process. */
#ifndef POOLSHIM_OUTPUT_H
#define POOLSHIM_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

/* Expands %p, %h and %r, and creates a close-on-exec file that no other process of the job will
 * write. Returns -1, after one line that names `variable` and the cause, if it cannot. */
int output_create(const char *variable, const char *pattern);

/* Writes everything, raising neither SIGPIPE nor SIGXFSZ. False, with errno set, if it cannot. */
bool output_write(int descriptor, const void *data, size_t size);

#endif
