#include "shim/cache/tracked.h"

#include "shim/cache/block.h"
#include "shim/cache/flush.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"
#include "shim/profile/ledger.h"

static CUresult call_with_retries(tracked_call how) {
    CUresult status;
    RETRY_WHEN_FULL(status, KIND_DEVICE, ALL_DEVICES, cupti_tally(how.call(how.arguments)));
    return status;
}

CUresult tracked_allocate(const memory_request *asked, bool is_open, tracked_call how) {
    if (!is_open)
        return call_with_retries(how);
    if (!request_is_allowed(asked))
        return request_fail(asked, CUDA_ERROR_OUT_OF_MEMORY);
    request_suspend(asked);
    unlock_state();

    uint64_t start = clock_precise();
    CUresult status = call_with_retries(how);
    uint64_t now = clock_precise();

    lock_state();
    request_resume(asked);
    if (status != CUDA_SUCCESS)
        return request_fail(asked, status);
    pool_block *block =
        block_admit(asked->shelf, *how.result | how.key_bits, asked->size, asked->size, now);
    if (block) {
        block->origin = how.origin;
        block->marks = MARK_PRECISE;
        ledger_allocated(block, asked->site, OUTCOME_BYPASS, asked->stream);
        ledger_paid(asked->site, now - start);
    }
    request_succeed(asked);
    return CUDA_SUCCESS;
}
