/* Call sites are counted exactly. Each path through the program asks for a size of its own, so a
 * call put down to the wrong site shows as a site with two sizes. */
#include <alloca.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/preload/scenario.h"

#define SITE_SCENARIO(id, ...) \
    SCENARIO(id, .own_process = true, .simulated = true, .only = "auto observe", __VA_ARGS__)

#ifdef __clang__
#define FRAME __attribute__((noinline)) static void
#else
#define FRAME __attribute__((noipa)) static void
#endif
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

enum { ROUNDS = 50 };

FRAME leaf(size_t size) {
    CUdeviceptr block;
    OK(cu.MemAlloc(&block, size));
    OK(cu.MemFree(block));
}

static void expect_path(const char *through, size_t size, int calls) {
    EXPECT("sites through=%s min_size=%zu max_size=%zu : calls=%d", through, size, size, calls);
}

FRAME descend(int depth, size_t size) {
    if (depth)
        descend(depth - 1, size);
    else
        leaf(size);
    STAY();
}

FRAME left(int depth) {
    descend(depth, 1000 + (size_t)depth);
    STAY();
}

FRAME right(int depth) {
    descend(depth, 2000 + (size_t)depth);
    STAY();
}

static void alternate(int depth) {
    for (int i = 0; i < ROUNDS; i++) {
        left(depth);
        right(depth);
        if (i % 5 == 0)
            right(depth);
    }
}

SITE_SCENARIO(same_depth_through_different_callers) {
    for (int depth = 0; depth <= 40; depth += 8) {
        alternate(depth);
        expect_path("left", 1000 + (size_t)depth, ROUNDS);
        expect_path("right", 2000 + (size_t)depth, ROUNDS + ROUNDS / 5);
    }
    EXPECT("sites function=leaf : calls=%d", 6 * (2 * ROUNDS + ROUNDS / 5));
}

/* Deeper calls leave their return addresses on the stack, where a shallower one could find them. */
SITE_SCENARIO(recursion_to_every_depth) {
    uint64_t seed = 3;
    int calls[30] = {0};
    for (int i = 0; i < 2000; i++) {
        int depth = (int)random_below(&seed, COUNT(calls));
        left(depth);
        calls[depth]++;
    }
    for (size_t depth = 0; depth < COUNT(calls); depth++)
        expect_path("left", 1000 + depth, calls[depth]);
}

SITE_SCENARIO(deeper_than_the_recorded_stack) {
    for (int i = 0; i < ROUNDS; i++)
        descend(500 + i, 1000);
    EXPECT("sites function=leaf : rows=1 calls=%d", ROUNDS);
}

FRAME padded(size_t bytes, void (*next)(size_t, size_t), size_t more, size_t size) {
    void *room = alloca(bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    next(more, size);
    STAY();
}

FRAME call_leaf(size_t unused, size_t size) {
    leaf(size + 0 * unused);
    STAY();
}

FRAME stretchy_left(size_t bytes, size_t size) {
    padded(bytes, call_leaf, 0, size);
    STAY();
}

FRAME stretchy_right(size_t bytes, size_t size) {
    padded(bytes, call_leaf, 0, size + 1);
    STAY();
}

/* The two paddings add up to the same, so the leaf is always at one address, and the untouched
 * padding holds the return addresses of the calls before. */
SITE_SCENARIO(frames_of_varying_size) {
    uint64_t seed = 5;
    int calls[2] = {0};
    for (int i = 0; i < 2000; i++) {
        size_t outer = 16 + 256 * random_below(&seed, 4), side = random_below(&seed, 2);
        padded(outer, side ? stretchy_right : stretchy_left, 1024 - outer, 1000);
        calls[side]++;
    }
    expect_path("stretchy_left", 1000, calls[0]);
    expect_path("stretchy_right", 1001, calls[1]);
}

static void *alternate_in_primary(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    alternate(3);
    return unused;
}

/* Later threads inherit the stacks of earlier ones. */
SITE_SCENARIO(sites_on_many_threads, .stress = true) {
    enum { THREADS = 8, WAVES = 3 };
    pthread_t threads[THREADS];
    for (int wave = 0; wave < WAVES; wave++) {
        for (size_t i = 0; i < THREADS; i++)
            threads[i] = start_thread(alternate_in_primary, NULL);
        for (size_t i = 0; i < THREADS; i++)
            OK(pthread_join(threads[i], NULL));
    }
    expect_path("left", 1003, WAVES * THREADS * ROUNDS);
    expect_path("right", 2003, WAVES * THREADS * (ROUNDS + ROUNDS / 5));
}

FRAME deep_fibre(void) {
    left(20);
    STAY();
}

FRAME shallow_fibre(void) {
    right(0);
    STAY();
}

static void run_fibre(void (*body)(void), char *stack, size_t size) {
    ucontext_t here, fibre;
    OK(getcontext(&fibre));
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    fibre.uc_link = &here;
    makecontext(&fibre, body, 0);
    OK(swapcontext(&here, &fibre));
}

/* The stacks overlap and end at a guard page: slots remembered from one may be unreadable. */
SITE_SCENARIO(sites_on_fibres) {
    const size_t size = 256 * KIB, page = (size_t)getpagesize();
    char *stack = mmap(NULL, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    for (size_t i = 0; i < 128; i++) {
        OK(mprotect(stack, size + page, PROT_READ | PROT_WRITE));
        run_fibre(deep_fibre, stack, size + 16 * i);
        OK(mprotect(stack + size, page, PROT_NONE));
        run_fibre(shallow_fibre, stack, size);
        left(1);
    }
    expect_path("deep_fibre", 1020, 128);
    expect_path("shallow_fibre", 2000, 128);
    expect_path("left", 1001, 128);
}

static void *allocate_in_primary(void *unused) {
    OK(cu.CtxSetCurrent(primary));
    left(0);
    return unused;
}

SITE_SCENARIO(first_call_is_on_a_small_stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    size_t least = (size_t)sysconf(_SC_THREAD_STACK_MIN);
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes, least > 64 * KIB ? least : 64 * KIB));
    OK(pthread_create(&thread, &attributes, allocate_in_primary, NULL));
    OK(pthread_join(thread, NULL));
    expect_path("left", 1000, 1);
}

SITE_SCENARIO(plugin_replaced_at_the_same_address) {
    static const char *const names[] = {"twin_a", "twin_b"};
    CUresult (*twin)(__typeof__(cu.MemAlloc), CUdeviceptr *, size_t) = NULL;
    int coincidences = 0;
    warm(POOLSHIM_DEVICE, 1);
    for (size_t i = 0; i < 8; i++) {
        char file[32];
        CUdeviceptr block;
        snprintf(file, sizeof file, "%s.so", names[i % 2]);
        void *plugin = open_plugin(file, RTLD_LOCAL), *previous = twin;
        twin = symbol(plugin, names[i % 2]);
        CHECK(twin);
        coincidences += (void *)twin == previous;
        for (int call = 0; call < ROUNDS; call++) {
            OK(twin(cu.MemAlloc, &block, 1000 + i % 2));
            OK(cu.MemFree(block));
        }
        OK(dlclose(plugin));
    }
    if (!coincidences)
        skip("the loader chose other addresses");
    EXPECT("sites function=twin_a max_size=1000 : calls=%d", 4 * ROUNDS);
    EXPECT("sites function=twin_b min_size=1001 : calls=%d", 4 * ROUNDS);
}

static void branch(unsigned path, int levels);

FRAME turn_left(unsigned path, int levels) {
    branch(path / 2, levels - 1);
    STAY();
}

FRAME turn_right(unsigned path, int levels) {
    branch((path - 1) / 2, levels - 1);
    STAY();
}

static void branch(unsigned path, int levels) {
    if (levels)
        (path % 2 ? turn_right : turn_left)(path, levels);
    else
        leaf(1000);
}

SITE_SCENARIO(thousands_of_stacks) {
    for (unsigned call = 0; call < 3 * 2048; call++)
        branch(call % 2048, 11);
    EXPECT("sites calls=3 : rows=2048");
}
