/* Signs that the process shares device memory with other processes or devices. Pool memory is no
 * good for that, so POOLSHIM_BACKING=auto then turns native. Call these without the state lock,
 * and outside any visit to a context. */
#ifndef POOLSHIM_SIGNS_H
#define POOLSHIM_SIGNS_H

/* Looks through the objects loaded since the last call. Returns the reason to be native, or NULL.
 */
const char *signs_check(void);

/* For a sign that shows in what the program does. The reason must last. */
void signs_report(const char *reason);

#endif
