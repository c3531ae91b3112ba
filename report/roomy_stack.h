/* libdw and the demangler use hundreds of kilobytes of stack, and any thread may be the one that
 * exits or runs out of memory. */
#ifndef POOLSHIM_ROOMY_STACK_H
#define POOLSHIM_ROOMY_STACK_H

#include <stdbool.h>

/* Calls `work` on this thread, on a stack of its own if need be. False if there is no memory for
 * one. Callers serialise. */
bool run_on_roomy_stack(void (*work)(void *), void *data);

#endif
