#include "shim/cache/host_memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pool/budget.h"

static uint64_t read_limit(const char *path) {
    char text[32] = "";
    char *end = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, &end, 10) : 0;
    (void)fclose(file);
    return end && end != text ? limit : UINT64_MAX;
}

static uint64_t limit_along(const char *root, const char *mount, char *group, const char *file) {
    uint64_t limit = UINT64_MAX;
    for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
        char path[PATH_MAX];
        *slash = '\0';
        if (snprintf(path, sizeof path, "%s%s%s/%s", root, mount, group, file) < PATH_MAX)
            limit = smaller(limit, read_limit(path));
    }
    return limit;
}

uint64_t host_memory_group_limit(const char *membership, const char *root) {
    uint64_t limit = UINT64_MAX;
    char line[1024];
    FILE *groups = fopen(membership, "re");
    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, ":memory:");
        if (version_1)
            limit = smaller(limit, limit_along(root, "/memory", version_1 + strlen(":memory:"),
                                               "memory.limit_in_bytes"));
        else if (!strncmp(line, "0::", 3))
            limit = smaller(limit, limit_along(root, "", line + 3, "memory.max"));
    }
    if (groups)
        (void)fclose(groups);
    return limit;
}

uint64_t host_memory_allowed(void) {
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return smaller(installed, host_memory_group_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}
