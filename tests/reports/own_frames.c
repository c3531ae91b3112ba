#include "tests/reports/own_frames.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

enum { MODULE_MAX = 32 };

snapshot_frame frame_of(const void *address) {
    static snapshot_module modules[MODULE_MAX];
    static const struct link_map *maps[MODULE_MAX];
    Dl_info info;
    struct link_map *map = NULL;
    if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP))
        return (snapshot_frame){NULL, (uintptr_t)address};
    size_t i = 0;
    while (maps[i] && maps[i] != map)
        if (++i == MODULE_MAX)
            abort();
    if (!maps[i])
        modules[i].path = realpath(*map->l_name ? map->l_name : "/proc/self/exe", NULL);
    maps[i] = map;
    return (snapshot_frame){&modules[i], (uintptr_t)address - map->l_addr};
}
