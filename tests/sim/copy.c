/* Copies and memsets. A copy that involves pageable memory is complete when the call returns. */
#include "tests/sim/driver.h"

enum { DESTINATION, SOURCE, SIZE, DESTINATION_IS_PAGEABLE, SOURCE_IS_PAGEABLE };

static bool holds(uint64_t address, uint64_t size) {
    const block *memory = block_visible(address);
    return memory && size <= memory->span.start + memory->span.size - address;
}

/* Copy engines need no peer access, so only memory that has gone is a fault. */
static void *reach(uint64_t address, uint64_t size, bool is_pageable) {
    return is_pageable || block_containing(address) ? as_pointer(address)
                                                    : sim_touch(address, size);
}

static void run_copy(const uint64_t *arguments) {
    void *to = reach(arguments[DESTINATION], arguments[SIZE], arguments[DESTINATION_IS_PAGEABLE]);
    const void *from = reach(arguments[SOURCE], arguments[SIZE], arguments[SOURCE_IS_PAGEABLE]);
    if (to && from)
        memmove(to, from, arguments[SIZE]);
}

static void run_memset(const uint64_t *arguments) {
    void *to = reach(arguments[DESTINATION], arguments[SIZE], false);
    if (to)
        memset(to, (int)arguments[SOURCE], arguments[SIZE]);
}

static CUresult copy(uint64_t to, uint64_t from, size_t size, CUstream stream, bool waits) {
    TRY(stream_resolve(&stream));
    bool to_pageable = !block_visible(to), from_pageable = !block_visible(from);
    VALID((to_pageable || holds(to, size)) && (from_pageable || holds(from, size)));
    operation wanted = {.body = run_copy,
                        .arguments = {to, from, size, to_pageable, from_pageable}};
    TRY(stream_submit(stream, wanted));
    if (!stream->graph && (waits || to_pageable || from_pageable))
        return work_wait(work_in_stream(stream));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    ENTER_CONTEXT();
    VALID(holds(to, size));
    return copy(to, (uintptr_t)from, size, NULL, true);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    ENTER_CONTEXT();
    VALID(holds(from, size));
    return copy((uintptr_t)to, from, size, NULL, true);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER_CONTEXT();
    VALID(holds(to, size) && holds(from, size));
    return copy(to, from, size, NULL, false);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER_CONTEXT();
    VALID(holds(to, size));
    return copy(to, (uintptr_t)from, size, stream, false);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER_CONTEXT();
    VALID(holds(from, size));
    return copy((uintptr_t)to, from, size, stream, false);
}

static CUresult set_bytes(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    VALID(holds(to, size));
    return stream_submit(stream, (operation){.body = run_memset, .arguments = {to, value, size}});
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t size) {
    ENTER_CONTEXT();
    return set_bytes(to, value, size, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    ENTER();
    TRY(stream_resolve(&stream));
    return set_bytes(to, value, size, stream);
}
