/* A driver-API program that knows nothing of the shim and acts out a script from stdin, on the
 * simulated driver or the real one. Each line is a verb and its numbers; each prints one number. */
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define QUOTED(name) #name
#define DRIVER(name, ...) ((__typeof__(&name))find(QUOTED(name)))(__VA_ARGS__)

enum { SLOTS = 1024 };

typedef struct {
    CUdeviceptr device;
    void *host;
    size_t size;
} block;

static block blocks[SLOTS];
static void *driver;

static void *find(const char *name) {
    void *address = dlsym(driver, name);
    if (!address) {
        (void)fprintf(stderr, "actor: the driver has no %s\n", name);
        exit(EXIT_FAILURE);
    }
    return address;
}

static CUresult use_device(int ordinal) {
    CUcontext context = NULL;
    CUresult status = DRIVER(cuDevicePrimaryCtxRetain, &context, ordinal);
    return status ? status : DRIVER(cuCtxSetCurrent, context);
}

/* Call sites that a report can tell apart. */
#define SITE(name, tally)                                          \
    __attribute__((noinline)) CUresult name(block *b) {            \
        static volatile int tally;                                 \
        CUresult status = DRIVER(cuMemAlloc, &b->device, b->size); \
        tally++;                                                   \
        return status;                                             \
    }
SITE(site_0, calls_0)
SITE(site_1, calls_1)
SITE(site_2, calls_2)
SITE(site_3, calls_3)

static CUresult allocate(block *b, size_t size, size_t site) {
    static CUresult (*const sites[])(block *) = {site_0, site_1, site_2, site_3};
    *b = (block){.size = size};
    return sites[site % 4](b);
}

static CUresult pin(block *b, size_t size, unsigned flags) {
    *b = (block){.size = size};
    return DRIVER(cuMemHostAlloc, &b->host, size, flags);
}

static CUresult release(const block *b) {
    return b->host ? DRIVER(cuMemFreeHost, b->host) : DRIVER(cuMemFree, b->device);
}

/* On device memory this is left pending. */
static CUresult fill(const block *b, unsigned char value) {
    if (!b->host)
        return DRIVER(cuMemsetD8Async, b->device, value, b->size, NULL);
    memset(b->host, value, b->size);
    return CUDA_SUCCESS;
}

/* The byte that fills the block, or -1 if they differ. */
static long peek(const block *b) {
    unsigned char *copy = b->host ? NULL : malloc(b->size);
    const unsigned char *bytes = b->host ? b->host : copy;
    bool is_read = b->host || (copy && !DRIVER(cuMemcpyDtoH, copy, b->device, b->size));
    long value = is_read && !memcmp(bytes, bytes + 1, b->size - 1) ? bytes[0] : -1;
    free(copy);
    return value;
}

static long memory_info(bool wants_total) {
    size_t available = 0, total = 0;
    if (DRIVER(cuMemGetInfo, &available, &total))
        return -1;
    return (long)(wants_total ? total : available);
}

static long act_on_block(const char *verb, block *b, size_t first, size_t second) {
    if (!strcmp(verb, "device"))
        return allocate(b, first, second);
    if (!strcmp(verb, "pinned"))
        return pin(b, first, (unsigned)second);
    if (!strcmp(verb, "free"))
        return release(b);
    if (!strcmp(verb, "free_async"))
        return DRIVER(cuMemFreeAsync, b->device, NULL);
    if (!strcmp(verb, "fill"))
        return fill(b, (unsigned char)first);
    if (!strcmp(verb, "peek"))
        return peek(b);
    (void)fprintf(stderr, "actor: unknown verb %s\n", verb);
    exit(EXIT_FAILURE);
}

static long act(const char *verb, const size_t numbers[3]) {
    if (verb[0] == '?')
        return (long)((uint64_t(*)(const char *))find("sim_counter"))(verb + 1);
    if (!strcmp(verb, "use"))
        return use_device((int)numbers[0]);
    if (!strcmp(verb, "reset"))
        return DRIVER(cuDevicePrimaryCtxReset, (CUdevice)numbers[0]);
    if (!strcmp(verb, "total") || !strcmp(verb, "available"))
        return memory_info(verb[0] == 't');
    if (!strcmp(verb, "sleep"))
        return usleep((useconds_t)numbers[0] * 1000);
    if (!strcmp(verb, "secure"))
        return (long)getauxval(AT_SECURE);
    if (!strcmp(verb, "die"))
        return fflush(stdout) || raise(SIGKILL);
    return act_on_block(verb, &blocks[numbers[0] % SLOTS], numbers[1], numbers[2]);
}

int main(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || DRIVER(cuInit, 0) || use_device(0))
        return 77;
    for (char line[128]; fgets(line, sizeof line, stdin);) {
        char verb[64] = "";
        size_t numbers[3] = {0};
        if (sscanf(line, "%63s %zu %zu %zu", verb, &numbers[0], &numbers[1], &numbers[2]) > 0)
            printf("%ld\n", act(verb, numbers));
    }
    return 0;
}
