#ifndef POOLSHIM_HOST_MEMORY_H
#define POOLSHIM_HOST_MEMORY_H

#include <stdint.h>

/* The RAM that this process may use: the machine's, or less under a control group. */
uint64_t host_memory_allowed(void);

/* The tightest memory limit on the groups in `membership` (the format of /proc/self/cgroup) and on
 * their ancestors, with the hierarchies mounted under `root`. UINT64_MAX if there is none. */
uint64_t host_memory_group_limit(const char *membership, const char *root);

#endif
