/* Sharing between processes. The importer maps part of the file behind the exporter's heap, which
 * it gets from /proc for a legacy handle and from the program for a pool. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/sim/driver.h"

#define MAGIC UINT64_C(0x53494d2d49504321)

typedef struct {
    uint64_t magic, offset, size, id, inode;
    int32_t process, file, device;
} ticket;

_Static_assert(sizeof(ticket) <= sizeof(CUipcMemHandle), "a ticket fits a handle");
_Static_assert(sizeof(ticket) <= sizeof(CUmemPoolPtrExportData), "a ticket fits the export data");

typedef struct opened_handle {
    ticket source;
    block *memory;
    struct opened_handle *next;
} opened_handle;

static opened_handle *opened_handles;

static uint64_t inode_of(int file) {
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_ino : 0;
}

static void write_ticket(void *destination, size_t room, const block *memory) {
    ticket issued;
    memset(&issued, 0, sizeof issued);
    issued.magic = MAGIC;
    issued.offset = memory->span.start - memory->home->base;
    issued.size = memory->span.size;
    issued.id = memory->id;
    issued.inode = inode_of(memory->home->file);
    issued.process = getpid();
    issued.file = memory->home->file;
    issued.device = memory->device;
    memset(destination, 0, room);
    memcpy(destination, &issued, sizeof issued);
}

static block *map_ticket(const ticket *source, int file, CUcontext context, CUmemoryPool pool) {
    uint64_t lead = source->offset % (uint64_t)getpagesize();
    if (inode_of(file) != source->inode)
        return NULL;
    char *mapped = mmap(NULL, lead + source->size, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                        (off_t)(source->offset - lead));
    if (mapped == MAP_FAILED)
        return NULL;
    return block_add((block){.span = {(uintptr_t)mapped + lead, source->size},
                             .footprint = source->size,
                             .kind = IMPORTED,
                             .device = source->device,
                             .context = context,
                             .pool = pool});
}

void import_release(block *memory) {
    uint64_t lead = memory->span.start % (uint64_t)getpagesize();
    munmap(as_pointer(memory->span.start - lead), lead + memory->span.size);
    if (memory->pool)
        mempool_take_back(memory);
    for (opened_handle **link = &opened_handles; *link; link = &(*link)->next)
        if ((*link)->memory == memory) {
            opened_handle *closed = *link;
            *link = closed->next;
            free(closed);
            return;
        }
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER_CONTEXT();
    const block *memory = block_visible(address);
    VALID(handle && memory && memory->kind == ORDINARY);
    write_ticket(handle, sizeof *handle, memory);
    return CUDA_SUCCESS;
}

static block *already_open(const ticket *source, CUcontext context) {
    for (opened_handle *each = opened_handles; each; each = each->next)
        if (each->source.process == source->process && each->source.id == source->id &&
            each->memory->context == context)
            return each->memory;
    return NULL;
}

static block *open_afresh(const ticket *source, CUcontext context) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", source->process, source->file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    block *memory = map_ticket(source, file, context, NULL);
    close(file);
    if (memory) {
        opened_handle *entry = allocate(sizeof *entry);
        *entry = (opened_handle){*source, memory, opened_handles};
        opened_handles = entry;
    }
    return memory;
}

static CUresult open_handle(CUdeviceptr *address, const CUipcMemHandle *handle, unsigned flags) {
    ticket source;
    memcpy(&source, handle, sizeof source);
    VALID(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && source.magic == MAGIC);
    if (source.process == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    block *memory = already_open(&source, current());
    if (!memory)
        memory = open_afresh(&source, current());
    VALID(memory);
    memory->opened++;
    *address = memory->span.start;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER_CONTEXT();
    return open_handle(address, &handle, flags);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER_CONTEXT();
    return open_handle(address, &handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER_CONTEXT();
    TRY(work_wait(work_in_context(context)));
    block *memory = block_starting(address);
    VALID(memory && memory->opened);
    if (--memory->opened == 0)
        block_release(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportToShareableHandle(void *shared, CUmemoryPool pool,
                                          CUmemAllocationHandleType type,
                                          unsigned long long flags) {
    ENTER();
    TRY(object_check(pool, POOL));
    VALID(shared && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && pool->handle_types & type);
    int file = fcntl(mempool_heap(pool)->file, F_DUPFD_CLOEXEC, 0);
    if (file < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    pool->is_exported = true;
    *(int *)shared = file;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool, void *shared,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags) {
    ENTER();
    VALID(pool && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    int file = fcntl((int)(intptr_t)shared, F_DUPFD_CLOEXEC, 0);
    VALID(file >= 0);
    *pool = mempool_create(0, type);
    (*pool)->imported_file = file;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *data, CUdeviceptr address) {
    ENTER();
    const block *memory = block_visible(address);
    VALID(data && memory && memory->kind == POOLED && memory->pool->handle_types);
    write_ticket(data, sizeof *data, memory);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool,
                                CUmemPoolPtrExportData *data) {
    ENTER();
    TRY(object_check(pool, POOL));
    VALID(address && data);
    ticket source;
    memcpy(&source, data, sizeof source);
    VALID(source.magic == MAGIC);
    const block *memory = map_ticket(&source, pool->imported_file, NULL, pool);
    VALID(memory);
    pool->used += memory->footprint;
    *address = memory->span.start;
    return CUDA_SUCCESS;
}
