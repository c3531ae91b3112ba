/* The kinds of allocation that are counted. Only the first two are cached. */
#ifndef POOLSHIM_KIND_H
#define POOLSHIM_KIND_H

typedef enum { KIND_DEVICE, KIND_PINNED, KIND_ASYNC, KIND_MANAGED, KIND_VIRTUAL } memory_kind;

enum { KIND_COUNT = KIND_VIRTUAL + 1, CACHED_KIND_COUNT = KIND_PINNED + 1 };

static inline const char *kind_name(memory_kind kind) {
    static const char *const names[KIND_COUNT] = {"device", "pinned", "async", "managed",
                                                  "virtual"};
    return names[kind];
}

#endif
