/* Makes look-ups from inside a plugin. The volatile results keep them from becoming jumps. */
#include <dlfcn.h>

void *first_dlsym(void *handle, const char *name);
#ifdef __x86_64__
__asm__(".symver first_dlsym, dlsym@GLIBC_2.2.5");
#else
__asm__(".symver first_dlsym, dlsym@GLIBC_2.17");
#endif

const int asker_own = 1;

void *ask(void *handle, const char *name) {
    void *volatile answer = dlsym(handle, name);
    return answer;
}

void *ask_as_an_old_binary(void *handle, const char *name) {
    void *volatile answer = first_dlsym(handle, name);
    return answer;
}
