/* Stack walking with libunwind, opened privately: linked into a preloaded object it would take over
 * the host's C++ exceptions. `caller` is a hook's frame record. Call these without the state lock.
 */
#ifndef POOLSHIM_UNWIND_H
#define POOLSHIM_UNWIND_H

#include "report/settings/settings.h"
#include "shim/profile/stack_trie.h"

/* Opens the library, if stacks are wanted. False if there will be none. */
bool unwind_prepare(void);

/* The return addresses from the hook outwards. 0 if libunwind is missing. */
size_t unwind_addresses(const void *caller, uintptr_t addresses[SETTING_MAX_STACK_DEPTH]);

enum { MOST_STACK_CHECKS = 2 * SETTING_MAX_STACK_DEPTH };

/* The words on the stack that decide those addresses, innermost first. Many times slower.
 * 0 if they cannot be told, as across a signal handler. */
size_t unwind_checks(const void *caller, const uintptr_t *addresses, size_t count,
                     stack_check checks[MOST_STACK_CHECKS]);

#endif
