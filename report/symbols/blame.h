/* Chooses the frame that a stack is reported under, naming as few frames as it can.
 *
 * That is the innermost frame of the user's own. A stack that reaches an interpreter first has
 * none, and takes the framework's operation, else the library's entry point, else the interpreter.
 * A stack of nothing but wrappers takes its outermost frame. */
#ifndef POOLSHIM_BLAME_H
#define POOLSHIM_BLAME_H

#include "report/symbols/symbols.h"

typedef struct {
    uint32_t address, inlined; /* indexes into the stack, and into that address's frames */
    const named_frame *frame;
    const char *via; /* the library call beneath it, or NULL */
} verdict;

/* The stack is announced and not empty. False if memory ran out. */
bool blame_stack(symbolizer *names, const snapshot_frame *stack, uint32_t depth, verdict *found);

#endif
