/* Source lines and inlined calls, through libdw, which is opened when first needed.
 * Only the file that is handed in is read: nothing is searched for or downloaded. */
#ifndef POOLSHIM_DEBUG_INFO_H
#define POOLSHIM_DEBUG_INFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INLINE_DEPTH_MAX = 96 };

typedef struct debug_info debug_info;

/* The texts may be NULL, and last until the debug_info is closed. */
typedef struct {
    const char *linkage_name, *plain_name;
    const char *folder, *file; /* `file` may be relative to `folder` */
    uint64_t line;
} source_frame;

/* Opens libdw. If it is missing, prints one line, once, and returns false.
 * False too while the host is short of memory. */
bool debug_info_prepare(void);

/* NULL if libdw is missing, or cannot read the file. */
debug_info *debug_info_open(int descriptor);

/* Fills `frames`, innermost first; the last is the function that was really called. */
size_t debug_info_frames(debug_info *info, uint64_t address, source_frame frames[INLINE_DEPTH_MAX]);

void debug_info_close(debug_info *info);

#endif
