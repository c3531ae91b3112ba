/* Error checks for the CUDA test programs and the benchmark: a failure ends the process. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stdio.h>
#include <unistd.h>

static inline void expect_equal(long long got, long long wanted, const char *what, const char *file,
                                int line) {
    if (got == wanted)
        return;
    fflush(stdout);
    fprintf(stderr, "%s:%d: %s gave %lld, not %lld\n", file, line, what, got, wanted);
    _exit(1);
}

#define EXPECT(value, wanted) \
    expect_equal((long long)(value), (long long)(wanted), #value, __FILE__, __LINE__)

/* Every CUDA library reports success as 0. */
#define CHECK(call) expect_equal((long long)(call), 0, #call, __FILE__, __LINE__)

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#endif
