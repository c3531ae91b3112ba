#include "shim/cache/allocate.h"

#include <string.h>

#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/miss.h"
#include "shim/cache/ordered.h"
#include "shim/cache/release.h"
#include "shim/cache/stream.h"
#include "shim/clock.h"
#include "shim/profile/ledger.h"
#include "shim/runtime.h"

/* A NaN in every floating-point format, and -1 in every integer one. */
enum { POISON = 0xFF };

CUresult allocate_fill(memory_kind kind, CUdeviceptr address, uint64_t size, unsigned char value) {
    if (kind == KIND_PINNED) {
        memset(host_pointer(address), value, size);
        return CUDA_SUCCESS;
    }
    context *current = context_pin_current();
    if (!current)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = stream_fill(current, address, size, value);
    context_unpin(current);
    return status;
}

/* Handing out memory that was promised to be filled, and is not, would be a wrong result. */
static __attribute__((noinline)) CUresult fill_as_configured(const memory_request *asked,
                                                             CUdeviceptr *address) {
    CUresult status =
        allocate_fill(asked->kind, *address, asked->size, config.fill == FILL_ZERO ? 0 : POISON);
    if (status != CUDA_SUCCESS) {
        release(*address, asked->kind);
        *address = 0;
    }
    return status;
}

static CUresult serve(memory_request *asked, CUdeviceptr *address) {
    if (!request_open(asked))
        return miss_uncounted(asked, address);
    bool precise = ledger_times_precisely(asked->shelf->book, asked->site);
    pool_block *block = NULL;
    if (!open_captures && request_is_allowed(asked))
        block = pool_take(&asked->shelf->cache, asked->size, clock_read(precise));
    if (__builtin_expect(!block, 0))
        return miss(asked, address);
    block->marks = asked->marks | (precise ? MARK_PRECISE : 0);
    ledger_allocated(block, asked->site, OUTCOME_HIT, NULL);
    CUdeviceptr found = block->address;
    request_succeed(asked);
    *address = found;
    return CUDA_SUCCESS;
}

__attribute__((flatten)) CUresult allocate(memory_request *asked, CUdeviceptr *address) {
    if (asked->kind == KIND_PINNED && config.free == FREE_ORDERED)
        ordered_poll();
    CUresult status = serve(asked, address);
    if (__builtin_expect(config.fill != FILL_NONE, 0) && status == CUDA_SUCCESS)
        return fill_as_configured(asked, address);
    return status;
}
