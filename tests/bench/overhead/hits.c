/* Times cuMemAlloc and cuMemFree over the idle driver, and prints nanoseconds a call as JSON.
 * Run bare, it gives the cost of its own loops, calls and clock, which is then subtracted.
 *
 *   hits FRAMES LIVE SPREAD SITES
 *
 * LIVE blocks are held, and the first SPREAD of them are replaced in scattered order, from SITES
 * distinct stacks in turn. Each stack is FRAMES deep, counting from main to cuMemAlloc's caller. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "idle_driver.h"
#include "tests/gpu/programs/check.h"

enum { BLOCK_SIZE = 512, BATCH = 32, WINDOW = 50, WINDOWS = 101, MAX_SITES = 10000 };
/* main, descend, time_windows, four digits and leaf. */
enum { LEAST_FRAMES = 8 };
enum { FREE, MALLOC, PAIR, PHASES };

/* Each function keeps its frame: it is not inlined, and has work left after its call. */
#define FRAME __attribute__((noinline)) static
#define KEEP_FRAME(tag) __asm__ volatile("" ::"r"(tag) : "memory")

static CUdeviceptr *blocks;
static size_t spread, stride, site_count;
static double nanoseconds[PHASES][WINDOWS];
static unsigned long misses;

FRAME void leaf(CUdeviceptr *block) {
    CHECK(cuMemAlloc(block, BLOCK_SIZE));
}

/* A site's number picks a path through four levels of ten functions. As with cudart, the innermost
 * frame is always the same one. */
typedef void digit_function(CUdeviceptr *block, size_t rest, int levels);
static digit_function *const digits[10];

#define DIGIT(n)                                                        \
    FRAME void digit_##n(CUdeviceptr *block, size_t rest, int levels) { \
        if (levels > 1)                                                 \
            digits[rest % 10](block, rest / 10, levels - 1);            \
        else                                                            \
            leaf(block);                                                \
        KEEP_FRAME(n);                                                  \
    }
#define EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define DIGIT_NAME(n) digit_##n,
EACH_DIGIT(DIGIT)
static digit_function *const digits[10] = {EACH_DIGIT(DIGIT_NAME)};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void choose_batch(CUdeviceptr *batch[BATCH]) {
    static size_t slot;
    for (int i = 0; i < BATCH; i++) {
        slot = (slot + stride) % spread;
        batch[i] = &blocks[slot];
    }
}

/* One loop serves all three phases, so that they allocate from the very same stacks. */
FRAME void time_windows(size_t windows) {
    static size_t site;
    CUdeviceptr *batch[BATCH];
    for (size_t turn = 0; turn < windows * WINDOW * PHASES; turn++) {
        volatile size_t phase = turn % PHASES;
        if (phase != MALLOC)
            choose_batch(batch);
        double start = now();
        for (int i = 0; i < BATCH; i++) {
            if (phase != MALLOC)
                CHECK(cuMemFree(*batch[i])); /* NOLINT(clang-analyzer-core.NullDereference) */
            if (phase != FREE) {
                site = site + 1 == site_count ? 0 : site + 1;
                digits[site % 10](batch[i], site / 10, 4);
            }
        }
        nanoseconds[phase][turn / PHASES / WINDOW] += (now() - start) / BATCH / WINDOW;
    }
}

/* The first of two passes warms every site up. */
FRAME void descend(size_t frames) {
    if (frames > LEAST_FRAMES) {
        descend(frames - 1);
    } else {
        for (volatile int pass = 0; pass < 2; pass++) {
            memset(nanoseconds, 0, sizeof nanoseconds);
            unsigned long before = idle_driver_allocations();
            time_windows(pass ? WINDOWS : WINDOWS / 8);
            misses = idle_driver_allocations() - before;
        }
    }
    KEEP_FRAME(0);
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A window's mean keeps costs that are paid now and then; the median of those drops preemptions. */
static double median(int phase) {
    qsort(nanoseconds[phase], WINDOWS, sizeof(double), compare);
    return nanoseconds[phase][WINDOWS / 2];
}

static long resident_bytes(void) {
    char text[128] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    EXPECT(statm && fgets(text, sizeof text, statm), 1);
    fclose(statm);
    return strtol(text + strcspn(text, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Returns how much the process grew for each block after the first. */
static double hold_blocks(size_t live) {
    blocks = malloc(live * sizeof *blocks);
    EXPECT(blocks != NULL, 1);
    leaf(&blocks[0]);
    long before = resident_bytes();
    for (size_t i = 1; i < live; i++)
        leaf(&blocks[i]);
    return (double)(resident_bytes() - before) / (double)(live - 1);
}

static size_t number(const char *text, size_t least, size_t most) {
    size_t value = strtoul(text, NULL, 10);
    EXPECT(value >= least && value <= most, 1);
    return value;
}

int main(int argc, char **argv) {
    EXPECT(argc, 5);
    size_t frames = number(argv[1], LEAST_FRAMES, 1000);
    size_t live = number(argv[2], BATCH, 10000000);
    spread = number(argv[3], BATCH, live);
    site_count = number(argv[4], 1, MAX_SITES);
    stride = 2654435761u % spread; /* a prime, so the walk visits every slot before it repeats */

    double bytes = hold_blocks(live);
    descend(frames);
    printf("{\"malloc\": %.2f, \"free\": %.2f, \"pair\": %.2f, \"bytes\": %.1f, \"misses\": %lu}\n",
           median(MALLOC), median(FREE), median(PAIR), bytes, misses);
    return 0;
}
