/* Reads a JSON report back into a profile. Members that it does not know are ignored, and those
 * that the schema calls optional count as zero. */
#ifndef POOLSHIM_LOAD_H
#define POOLSHIM_LOAD_H

#include "report/command/document.h"
#include "report/profile.h"

/* The profile borrows from `file`. On failure `file->cause` says why. Release both either way. */
bool profile_load(profile *run, document *file, const char *path);

#endif
