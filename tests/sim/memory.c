/* The table of blocks, and the plain allocating calls. Requests up to 1 MiB share 2 MiB pages and
 * keep their old bytes; larger ones take whole pages and come back zero. */
#include <search.h>

#include "tests/sim/driver.h"

#define PAGE (2 * MIB)

static void *block_tree;

static uint64_t *tally_of(const block *memory) {
    if (memory->kind == IMPORTED)
        return &tally.imported_blocks;
    if (memory->kind == PINNED)
        return &tally.pinned_blocks;
    return memory->kind == POOLED ? &tally.pool_blocks : &tally.device_blocks;
}

block *block_add(block description) {
    static uint64_t last_id;
    block *added = allocate(sizeof *added);
    *added = description;
    added->id = ++last_id;
    block **node = tsearch(added, &block_tree, compare_ranges);
    require(node && *node == added, "recording a block");
    ++*tally_of(added);
    return added;
}

block *block_containing(uint64_t address) {
    return find_range(&block_tree, address);
}

/* Ordinary memory that was freed in stream order stays known until the host has waited. */
block *block_visible(uint64_t address) {
    block *found = block_containing(address);
    return found && !(found->is_freed && found->pool) ? found : NULL;
}

block *block_starting(uint64_t address) {
    block *found = block_containing(address);
    return found && found->span.start == address && !found->is_freed ? found : NULL;
}

static CUdevice payer(block_kind kind, CUdevice device) {
    return kind == PINNED ? HOST : device;
}

static void give_to_heap(const block *memory) {
    uint64_t busy = memory->home->busy_bytes;
    heap_give(memory->home, memory->span.start, memory->footprint);
    heap_wipe(memory->home, memory->span.start, memory->footprint);
    device_refund(payer(memory->kind, memory->device), busy - memory->home->busy_bytes);
}

void block_release(block *memory) {
    tdelete(memory, &block_tree, compare_ranges);
    --*tally_of(memory);
    if (memory->kind == IMPORTED)
        import_release(memory);
    else if (memory->kind == POOLED)
        mempool_take_back(memory);
    else
        give_to_heap(memory);
    free(memory);
}

static void collect(const void *node, VISIT order, void *cursor) {
    if (order == postorder || order == leaf)
        *(*(block ***)cursor)++ = *(block *const *)node;
}

void blocks_each(void (*visit)(block *, void *), void *data) {
    size_t count =
        tally.device_blocks + tally.pool_blocks + tally.pinned_blocks + tally.imported_blocks;
    block **all = allocate((count + 1) * sizeof(block *)), **cursor = all;
    twalk_r(block_tree, collect, &cursor);
    for (size_t i = 0; i < count; i++)
        visit(all[i], data);
    free(all);
}

static void release_if_owned(block *memory, void *context) {
    if (memory->context == context)
        block_release(memory);
}

void blocks_end_with(CUcontext context) {
    blocks_each(release_if_owned, context);
}

static heap *heap_for(CUdevice device, bool is_small) {
    static heap heaps[MAX_DEVICES + 1][2];
    heap *chosen = &heaps[device + 1][is_small];
    uint64_t capacity = device == HOST ? config.pinned_memory : config.device_memory;
    if (!chosen->base)
        heap_open(chosen, is_small ? capacity : 3 * capacity, PAGE);
    return chosen;
}

CUresult block_allocate(CUdeviceptr *address, uint64_t size, block_kind kind, CUcontext context) {
    CUdevice device = payer(kind, context->device);
    heap *home = heap_for(device, size <= MIB);
    uint64_t footprint = round_up(size, size <= MIB ? 512 : PAGE), busy = home->busy_bytes;
    *address = size <= home->size ? heap_take(home, footprint) : 0;
    if (*address && !device_charge(device, home->busy_bytes - busy)) {
        heap_give(home, *address, footprint);
        *address = 0;
    }
    if (!*address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    block_add((block){.span = {*address, size},
                      .footprint = footprint,
                      .kind = kind,
                      .device = context->device,
                      .context = context,
                      .home = home});
    return CUDA_SUCCESS;
}

static CUresult allocate_on_device(CUdeviceptr *address, size_t size, block_kind kind) {
    TRY(capture_check_unsafe_call());
    VALID(address && size);
    return block_allocate(address, size, kind, current());
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    ENTER_CONTEXT();
    return allocate_on_device(address, size, ORDINARY);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    ENTER_CONTEXT();
    VALID(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate_on_device(address, size, MANAGED);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_size) {
    ENTER_CONTEXT();
    VALID(pitch && (element_size == 4 || element_size == 8 || element_size == 16));
    size_t size;
    if (width > SIZE_MAX / 2 || __builtin_mul_overflow(round_up(width, 512), height, &size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(allocate_on_device(address, size, ORDINARY));
    *pitch = round_up(width, 512);
    return CUDA_SUCCESS;
}

static CUresult allocate_pinned(void **pointer, size_t size, unsigned flags) {
    TRY(capture_check_unsafe_call());
    VALID(pointer && flags < 8);
    *pointer = NULL;
    if (!size)
        return CUDA_SUCCESS;
    CUdeviceptr address;
    TRY(block_allocate(&address, size, PINNED, current()));
    block_starting(address)->host_flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
    *pointer = as_pointer(address);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
    ENTER_CONTEXT();
    return allocate_pinned(pointer, size, flags);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size) {
    ENTER_CONTEXT();
    return allocate_pinned(pointer, size, 0);
}

/* Only its cost is simulated: the range counts as pinned for good, and no query knows it. */
CUresult cuMemHostRegister_v2(void *start, size_t size, unsigned flags) {
    ENTER_CONTEXT();
    VALID(start && size);
    return device_charge(HOST, size) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Waits for the block's own context, whichever is current, and for pool memory not at all. */
static CUresult free_block(uint64_t address, bool is_pinned) {
    if (current())
        TRY(context_status(current()));
    TRY(capture_check_unsafe_call());
    if (!address)
        return CUDA_SUCCESS;
    block *memory = block_starting(address);
    VALID(memory && (memory->kind == PINNED) == is_pinned);
    VALID(memory->kind != IMPORTED || memory->pool);
    if (memory->context) {
        uint64_t id = memory->id;
        TRY(work_wait(work_in_context(memory->context)));
        memory = block_starting(address);
        VALID(memory && memory->id == id);
    }
    block_release(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER();
    return free_block(address, false);
}

CUresult cuMemFreeHost(void *pointer) {
    ENTER();
    return free_block((uintptr_t)pointer, true);
}

/* The 32-bit calls are still exported, and work with no context that can now be made. */
CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned size) {
    ENTER();
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemFree(CUdeviceptr_v1 address) {
    ENTER();
    return CUDA_ERROR_INVALID_CONTEXT;
}
