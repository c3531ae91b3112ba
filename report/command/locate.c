#include "report/command/locate.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "folders.h"

static char *shim_in(const char *folder, const char *below) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s/" SHIM_FILE_NAME, folder, below);
    return length < PATH_MAX ? realpath(path, NULL) : NULL;
}

char *locate_shim(void) {
    char folder[PATH_MAX];
    char *found = NULL;
    if (realpath("/proc/self/exe", folder)) {
        *strrchr(folder, '/') = '\0';
        found = shim_in(folder, LIBDIR_FROM_BINDIR);
        found = found ? found : shim_in(folder, "../../shim");
    }
    return found ? found : shim_in(INSTALLED_LIBDIR, ".");
}
