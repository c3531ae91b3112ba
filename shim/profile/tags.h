/* Each thread's stack of tags, from the API and from NVTX ranges. Distinct nestings are kept for
 * good, up to a limit; after it new ones are all called "(other)". These take the lock themselves.
 */
#ifndef POOLSHIM_TAGS_H
#define POOLSHIM_TAGS_H

#include <stdbool.h>

struct tag;

void tag_push(const char *name);

/* A lasting copy of the name, or NULL past the limit. */
const char *tag_keep_name(const char *name);

/* False if there is none to pop. */
bool tag_pop(void);

/* The names from the outermost in, joined by '/'. NULL for no tag. Needs no lock. */
const char *tag_path(const struct tag *nested);

#endif
