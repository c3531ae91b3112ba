#include "tests/preload/importer.h"

#include <sys/socket.h>

typedef struct {
    CUipcMemHandle handle;
    size_t size;
    uint32_t value;
} request;

static CUresult serve(const request *asked) {
    CUdeviceptr block, again;
    size_t size;
    CUresult status =
        cu.IpcOpenMemHandle(&block, asked->handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (status)
        return status;
    OK(cu.IpcOpenMemHandle(&again, asked->handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EQUAL(again, block);
    OK(cu.IpcCloseMemHandle(again));
    OK(cu.MemGetAddressRange(&again, &size, block));
    CHECK(again == block && size >= asked->size);
    EQUAL(mismatches(NULL, block, asked->size, asked->value), 0);
    OK(launch_fill(NULL, block, asked->size, asked->value + 1));
    OK(cu.CtxSynchronize());
    OK(cu.IpcCloseMemHandle(block));
    return CUDA_SUCCESS;
}

static void serve_until_dismissed(void) {
    for (request asked; read(STDIN_FILENO, &asked, sizeof asked) == sizeof asked;) {
        CUresult status = serve(&asked);
        EQUAL(write(STDIN_FILENO, &status, sizeof status), sizeof status);
    }
}

SCENARIO(import_on_request, .is_child = true) {
    serve_until_dismissed();
}

/* In the child, the channel is the standard input. */
static importer split(void) {
    int ends[2];
    OK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    importer other = {fork(), ends[0]};
    CHECK(other.process >= 0);
    if (!other.process) {
        EQUAL(dup2(ends[1], STDIN_FILENO), STDIN_FILENO);
        close(ends[0]);
    }
    close(ends[1]);
    return other;
}

importer fork_importer(void) {
    importer other = split();
    if (other.process)
        return other;
    start_cuda();
    serve_until_dismissed();
    exit(EXIT_SUCCESS);
}

importer exec_importer(bool with_the_shim) {
    if (!with_the_shim)
        OK(unsetenv("LD_PRELOAD"));
    importer other = split();
    if (!other.process)
        CHECK(execl("/proc/self/exe", "scenarios", "import_on_request", (char *)NULL) == 0);
    return other;
}

void dismiss(importer other) {
    OK(shutdown(other.channel, SHUT_RDWR));
    close(other.channel);
    EQUAL(exit_status_of(other.process), 0);
}

CUresult visit(importer other, CUipcMemHandle handle, size_t size, uint32_t value) {
    request asked = {handle, size, value};
    CUresult status;
    EQUAL(send(other.channel, &asked, sizeof asked, MSG_NOSIGNAL), sizeof asked);
    EQUAL(read(other.channel, &status, sizeof status), sizeof status);
    return status;
}

CUipcMemHandle export_block(CUdeviceptr block, size_t size, uint32_t value) {
    CUipcMemHandle handle;
    OK(launch_fill(NULL, block, size, value));
    OK(cu.CtxSynchronize());
    OK(cu.IpcGetMemHandle(&handle, block));
    return handle;
}

void check_shared(importer other, CUdeviceptr block, size_t size) {
    static uint32_t value;
    value += 2;
    OK(visit(other, export_block(block, size, value), size, value));
    EQUAL(mismatches(NULL, block, size, value + 1), 0);
}
