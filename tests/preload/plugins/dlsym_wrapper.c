/* Another tool that replaces dlsym, and finds the original in the usual way. */
#include <dlfcn.h>
#include <string.h>

#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

static int answer;

void *dlsym(void *handle, const char *name) {
    void *(*original)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", FIRST_VERSION);
    return strcmp(name, "known_only_to_the_wrapper") ? original(handle, name) : &answer;
}
