/* A fuzz target is libFuzzer's entry point. Link it with fuzz_main.c for a short seeded run, or
 * with clang's -fsanitize=fuzzer for a long one. */
#ifndef POOLSHIM_TESTS_FUZZ_H
#define POOLSHIM_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                               \
    do {                                                                                 \
        if (!(condition)) {                                                              \
            (void)fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                     \
        }                                                                                \
    } while (0)

#endif
