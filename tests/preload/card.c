/* What scenarios do with the card. The helpers' own memory is taken behind the shim's back, so
 * that its counts are the scenario's alone. */
#include <stdatomic.h>

#include "tests/preload/scenario.h"
#include "tests/sim/kernels.h"

enum { SCRATCH_WORDS = 4096, THREADS_PER_BLOCK = 256, BLOCKS = 64 };

typedef struct {
    CUmodule module;
    uint32_t *scratch;
} equipment;

CUcontext primary;

static equipment shared_equipment;
static _Thread_local equipment own_equipment;

static const equipment *equipped(void) {
    return own_equipment.module ? &own_equipment : &shared_equipment;
}

CUfunction kernel(const char *name) {
    CUfunction function;
    OK(cu.ModuleGetFunction(&function, equipped()->module, name));
    return function;
}

void load_kernels(void) {
    CUcontext context;
    OK(cu.CtxGetCurrent(&context));
    OK(cu.ModuleLoadData(&own_equipment.module, KERNELS_PTX));
    OK(raw.MemHostAlloc((void **)&own_equipment.scratch, SCRATCH_WORDS * sizeof(uint32_t),
                        CU_MEMHOSTALLOC_PORTABLE));
    /* Loading a kernel lazily would wait for the device, in the middle of a scenario. */
    kernel("fill");
    kernel("verify");
    kernel("hold");
    if (context == primary)
        shared_equipment = own_equipment;
}

void start_cuda(void) {
    fetch_driver_calls();
    OK(cu.Init(0));
    OK(cu.DevicePrimaryCtxRetain(&primary, 0));
    OK(cu.CtxSetCurrent(primary));
    load_kernels();
}

static volatile uint32_t *scratch_word(void) {
    static atomic_uint next;
    unsigned slot = atomic_fetch_add_explicit(&next, 1, memory_order_relaxed) % SCRATCH_WORDS;
    equipped()->scratch[slot] = 0;
    return &equipped()->scratch[slot];
}

CUresult allocate(poolshim_memory memory, CUdeviceptr *address, size_t size) {
    if (memory == POOLSHIM_DEVICE)
        return cu.MemAlloc(address, size);
    void *pointer = NULL;
    CUresult status = cu.MemHostAlloc(&pointer, size, 0);
    *address = address_of(pointer);
    return status;
}

CUdeviceptr obtain(poolshim_memory memory, size_t size) {
    CUdeviceptr address;
    OK(allocate(memory, &address, size));
    return address;
}

CUresult release(poolshim_memory memory, CUdeviceptr address) {
    return memory == POOLSHIM_DEVICE ? cu.MemFree(address) : cu.MemFreeHost(pointer_to(address));
}

CUdeviceptr device_block(size_t size) {
    return obtain(POOLSHIM_DEVICE, size);
}

void *pinned_block(size_t size) {
    return pointer_to(obtain(POOLSHIM_PINNED, size));
}

void warm(poolshim_memory memory, size_t size) {
    OK(release(memory, obtain(memory, size)));
}

CUstream new_stream(void) {
    CUstream stream;
    OK(cu.StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static CUresult launch_on_words(const char *name, CUstream stream, CUdeviceptr block, size_t size,
                                uint32_t value, CUdeviceptr result) {
    uint64_t count = size / sizeof value;
    void *parameters[] = {&block, &count, &value, &result};
    return cu.LaunchKernel(kernel(name), BLOCKS, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, stream,
                           parameters, NULL);
}

CUresult launch_fill(CUstream stream, CUdeviceptr block, size_t size, uint32_t value) {
    return launch_on_words("fill", stream, block, size, value, 0);
}

CUresult launch_verify(CUstream stream, CUdeviceptr block, size_t size, uint32_t value,
                       volatile uint32_t *found) {
    return launch_on_words("verify", stream, block, size, value, address_of(found));
}

uint32_t mismatches(CUstream stream, CUdeviceptr block, size_t size, uint32_t value) {
    volatile uint32_t *found = scratch_word();
    OK(launch_verify(stream, block, size, value, found));
    OK(cu.StreamSynchronize(stream));
    return *found;
}

void check_usable(CUdeviceptr block, size_t size) {
    uint32_t value = (uint32_t)(block >> 8) | 1;
    OK(launch_fill(NULL, block, size, value));
    EQUAL(mismatches(NULL, block, size, value), 0);
}

busy_stream keep_busy(unsigned milliseconds) {
    busy_stream busy = {new_stream(), scratch_word(), scratch_word()};
    void *parameters[] = {&busy.gate, &milliseconds};
    OK(cu.LaunchKernel(kernel("hold"), 1, 1, 1, 1, 1, 1, 0, busy.stream, parameters, NULL));
    OK(launch_fill(busy.stream, address_of(busy.finished), sizeof(uint32_t), 1));
    return busy;
}

/* A simulated kernel writes the word on whichever thread runs it. */
__attribute__((no_sanitize("thread"))) bool has_finished(busy_stream busy) {
    return *busy.finished;
}

void open_gate(busy_stream busy) {
    __atomic_store_n(busy.gate, 1, __ATOMIC_RELAXED);
}

void let_go(busy_stream busy) {
    open_gate(busy);
    OK(cu.StreamSynchronize(busy.stream));
    CHECK(has_finished(busy));
    OK(cu.StreamDestroy(busy.stream));
}

size_t reported_free(void) {
    size_t available, total;
    OK(cu.MemGetInfo(&available, &total));
    EQUAL(total, card_size());
    return available;
}

size_t truly_free(void) {
    size_t available, total;
    OK(raw.MemGetInfo(&available, &total));
    return available;
}

bool driver_knows(CUdeviceptr address) {
    unsigned type;
    return !raw.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
}

size_t card_size(void) {
    size_t total;
    OK(cu.DeviceTotalMem(&total, 0));
    return total;
}
