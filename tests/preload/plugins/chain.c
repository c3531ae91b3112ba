/* One link of a chain of libraries that each wrap chained() and find the next by RTLD_NEXT. */
#include <dlfcn.h>
#include <stddef.h>

static int seen_by_constructor;

/* The links' numbers as digits, the first link last. */
int chained(void) {
    int (*next)(void) = dlsym(RTLD_NEXT, "chained");
    return LINK + (next && next != chained ? 10 * next() : 0);
}

__attribute__((constructor)) static void look_early(void) {
    int (*next)(void) = dlsym(RTLD_NEXT, "chained");
    seen_by_constructor = next ? next() : 0;
}

int chained_from_constructor(void) {
    return seen_by_constructor;
}
