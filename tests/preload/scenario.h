/* A scenario is a small CUDA program, written once, that run.py runs bare and preloaded, on the
 * simulated driver or the real one.
 *
 * CHECK states what must be true. SAME adds a value to the transcript, which must not depend on
 * whether the shim is there nor on which driver it is: the driver decides what is right. EXPECT
 * asks run.py to check something that can be seen only after a preloaded process has ended.
 *
 * Starting a process is slow on a real card, so there the scenarios without `own_process` or
 * `environment` share one. They free what they allocate and leave the primary context current.
 */
#ifndef POOLSHIM_SCENARIO_H
#define POOLSHIM_SCENARIO_H

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pool/size_class.h"
#include "shim/poolshim.h"
#include "tests/preload/driver_calls.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct scenario {
    const char *name, *file;
    void (*run)(void);
    const char *environment; /* NAME=value, separated by spaces */
    const char *preload;     /* plugins to preload, in order, with SHIM among them */
    const char *only, *skip; /* of run.py's variants, separated by spaces */
    bool own_process;
    bool starts_itself; /* nothing has touched CUDA when it begins */
    bool whole_card;    /* fills the card or measures its free memory, so runs alone */
    bool simulated;     /* needs the simulated driver, or has nothing to learn from a real one */
    bool slow;
    bool stress;   /* also run under the sanitizers */
    bool is_child; /* started by another scenario, never by run.py */
    struct scenario *next;
} scenario;

#define SCENARIO(id, ...)                                                                    \
    static void id(void);                                                                    \
    __attribute__((constructor)) static void register_##id(void) {                           \
        static scenario described = {.name = #id, .file = __FILE__, .run = id, __VA_ARGS__}; \
        scenario_register(&described);                                                       \
    }                                                                                        \
    static void id(void)

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s", #condition))
#define COMPARE(left, relation, right)                                                        \
    do {                                                                                      \
        long long left_value = (long long)(left), right_value = (long long)(right);           \
        if (!(left_value relation right_value))                                               \
            fail(__FILE__, __LINE__, "%s " #relation " %s: %lld against %lld", #left, #right, \
                 left_value, right_value);                                                    \
    } while (0)
#define EQUAL(left, right) COMPARE(left, ==, right)
#define OK(call) check_status(__FILE__, __LINE__, #call, (int)(call))
#define SAME(value) printf("%s = %lld\n", #value, (long long)(value))
#define NOTE(format, ...) printf(format "\n", __VA_ARGS__)

/* One of:  status N | reports N | stderr N TEXT | account FILTERS : TOTALS | sites FILTERS : TOTALS
 * Filters and totals are field=value pairs of the JSON report; `rows` counts the matches, and
 * `through` names a function on the stack. "say TEXT" only prints. */
#define EXPECT(...) (printf("# " __VA_ARGS__), putchar('\n'))

void scenario_register(scenario *described);
__attribute__((noreturn, format(printf, 3, 4))) void fail(const char *file, int line,
                                                          const char *format, ...);
__attribute__((noreturn)) void skip(const char *reason);
/* For a scenario that ends the process itself. */
void declare_passed(void);

static inline void check_status(const char *file, int line, const char *call, int status) {
    if (status)
        fail(file, line, "%s returned %d", call, status);
}

/* ---- The run ---- */

bool is_preloaded(void);
bool is_caching(void);
bool is_variant(const char *name);
bool is_simulated(void);
uint64_t counter(const char *name); /* sim_counter */
void inject_failure(const char *function, uint64_t nth, CUresult status);
void *open_plugin(const char *name, int flags);
void *symbol(void *library, const char *name);

/* calls, hits and allocated_bytes are counted from the start of the scenario. */
poolshim_stats stats(poolshim_memory memory);

double seconds(void);
void sleep_ms(unsigned milliseconds);
uint64_t random_below(uint64_t *state, uint64_t limit);
/* As likely to be near `least` as near `most`, on a logarithmic scale. */
uint64_t random_size(uint64_t *state, uint64_t least, uint64_t most);
pthread_t start_thread(void *(*body)(void *), void *data);
void on_another_thread(void *(*body)(void *), void *data);
int exit_status_of(pid_t child);

/* ---- The card ---- */

extern CUcontext primary;

/* Retains device 0's primary context and makes it current. */
void start_cuda(void);
/* Loads the kernels into the current context, for this thread and for those that load none. */
void load_kernels(void);
CUfunction kernel(const char *name);

CUdeviceptr device_block(size_t size);
void *pinned_block(size_t size);
CUstream new_stream(void); /* non-blocking */

/* Either kind of memory, by address. */
CUresult allocate(poolshim_memory memory, CUdeviceptr *address, size_t size);
CUdeviceptr obtain(poolshim_memory memory, size_t size);
CUresult release(poolshim_memory memory, CUdeviceptr address);
/* Leaves an idle block of this size in the cache. */
void warm(poolshim_memory memory, size_t size);

static inline CUdeviceptr address_of(const volatile void *pointer) {
    return (uintptr_t)pointer;
}

static inline void *pointer_to(CUdeviceptr address) {
    return (void *)(uintptr_t)address;
}

CUresult launch_fill(CUstream stream, CUdeviceptr block, size_t size, uint32_t value);
CUresult launch_verify(CUstream stream, CUdeviceptr block, size_t size, uint32_t value,
                       volatile uint32_t *mismatches);
/* Waits for the stream, and counts the words that are not `value`. */
uint32_t mismatches(CUstream stream, CUdeviceptr block, size_t size, uint32_t value);
/* Fills the block and reads it back. */
void check_usable(CUdeviceptr block, size_t size);

/* A stream kept busy by a kernel, until it is let go or its time is up. */
typedef struct {
    CUstream stream;
    volatile uint32_t *gate, *finished;
} busy_stream;

enum { BRIEFLY = 80, UNTIL_LET_GO = 3000 }; /* milliseconds */

busy_stream keep_busy(unsigned milliseconds);
bool has_finished(busy_stream busy);
void open_gate(busy_stream busy);
void let_go(busy_stream busy); /* opens the gate, waits for the stream and destroys it */

/* As the program sees it. */
size_t reported_free(void);

/* As the driver sees it, whatever the shim would say. */
size_t truly_free(void);
bool driver_knows(CUdeviceptr address);
size_t card_size(void);

#endif
