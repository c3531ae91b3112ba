#include "shim/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Any address matches if `address` is 0. */
static bool covers(const char *line, uintptr_t address) {
    char *dash;
    uintptr_t start = strtoull(line, &dash, 16);
    return !address || (start <= address && address < strtoull(dash + 1, NULL, 16));
}

static char *find(uintptr_t address, const char *prefix) {
    char *line = NULL;
    char *found = NULL;
    size_t capacity = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && !found && getline(&line, &capacity, maps) > 0) {
        const char *path = strchr(line, '/');
        if (path && covers(line, address) && !strncmp(path, prefix, strlen(prefix)))
            found = strndup(path, strcspn(path, "\n"));
    }
    free(line);
    if (maps)
        (void)fclose(maps);
    return found;
}

char *mapped_file_at(uintptr_t address) {
    return find(address, "/");
}

bool maps_file_under(const char *prefix) {
    char *found = find(0, prefix);
    bool maps = found;
    free(found);
    return maps;
}
