/* A libcuda.so.1 with only cuInit, which misbehaves as BROKEN_DRIVER says. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags) {
    (void)flags;
    const char *how = getenv("BROKEN_DRIVER");
    if (how && !strcmp(how, "crash"))
        (void)raise(SIGABRT);
    if (how && !strcmp(how, "exit"))
        exit(0);
    return how ? 999 : 0;
}
