/* A forked pair that shares device memory by CUDA IPC. With static cudart nothing shows that it
 * will until the first export. The exporter fills each block with a byte; the importer checks the
 * whole block and writes the next byte, which the exporter checks in turn.
 *
 *   ipc              the child imports
 *   ipc COMMAND...   the child runs COMMAND, which should end in `ipc --import`
 */
#include <algorithm>
#include <cstring>
#include <cuda_runtime.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <vector>

#include "check.h"

struct Offer {
    cudaIpcMemHandle_t handle;
    size_t size;
    int byte;
};

struct Block {
    const char *name;
    void *address;
    size_t size;
    int byte;
};

static bool holds(const void *device, size_t size, int byte) {
    std::vector<unsigned char> copy(size);
    CHECK(cudaMemcpy(copy.data(), device, size, cudaMemcpyDeviceToHost));
    return std::all_of(copy.begin(), copy.end(), [=](int each) { return each == byte; });
}

static void set(void *device, size_t size, int byte) {
    CHECK(cudaMemset(device, byte, size));
    CHECK(cudaDeviceSynchronize());
}

static cudaError_t take(const Offer &offer) {
    void *shared;
    cudaError_t status =
        cudaIpcOpenMemHandle(&shared, offer.handle, cudaIpcMemLazyEnablePeerAccess);
    if (status != cudaSuccess)
        return status;
    EXPECT(holds(shared, offer.size, offer.byte), true);
    set(shared, offer.size, offer.byte + 1);
    return cudaIpcCloseMemHandle(shared);
}

static int import_all() {
    for (Offer offer; recv(STDIN_FILENO, &offer, sizeof offer, MSG_WAITALL) == sizeof offer;) {
        cudaError_t status = take(offer);
        EXPECT(write(STDIN_FILENO, &status, sizeof status), sizeof status);
    }
    return 0;
}

static Block make_block(const char *name, size_t size) {
    static int byte;
    Block block{name, nullptr, size, byte += 2};
    CHECK(cudaMalloc(&block.address, size));
    set(block.address, size, block.byte);
    return block;
}

static void share(int importer, const Block &block) {
    Offer offer{{}, block.size, block.byte};
    cudaError_t status;
    CHECK(cudaIpcGetMemHandle(&offer.handle, block.address));
    EXPECT(write(importer, &offer, sizeof offer), sizeof offer);
    EXPECT(recv(importer, &status, sizeof status, MSG_WAITALL), sizeof status);
    EXPECT(holds(block.address, block.size, block.byte + (status == cudaSuccess)), true);
    printf("%s: %s\n", block.name, status == cudaSuccess ? "shared" : "refused");
}

static void export_all(int importer) {
    CHECK(cudaFree(make_block("to be recycled", 4 * MIB).address));
    Block blocks[] = {make_block("recycled", 4 * MIB), make_block("tiny", 256),
                      make_block("small", 4 * KIB),    make_block("small too", 4 * KIB),
                      make_block("medium", 24 * MIB),  make_block("large", 96 * MIB)};
    for (const Block &block : blocks)
        share(importer, block);
    for (const Block &block : blocks)
        CHECK(cudaFree(block.address));
    share(importer, make_block("after the first exports", 4 * MIB));
}

static int become_importer(int exporter, char **command) {
    EXPECT(dup2(exporter, STDIN_FILENO), STDIN_FILENO);
    if (!*command)
        return import_all();
    execvp(*command, command);
    perror(*command);
    return 1;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--import") == 0)
        return import_all();
    int ends[2], status;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    pid_t child = fork();
    EXPECT(child >= 0, true);
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0)
        return become_importer(ends[1], argv + 1);
    export_all(ends[0]);
    close(ends[0]);
    EXPECT(waitpid(child, &status, 0), child);
    EXPECT(status, 0);
}
