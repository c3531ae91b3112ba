/* The runtime's behaviour around its allocations, printed for comparison. Usage: behaviour NAME */
#include <cstring>
#include <thread>

#include "fill.h"

static void show(const char *call, cudaError_t status) {
    printf("%s: %s, then %s\n", call, cudaGetErrorName(status),
           cudaGetErrorName(cudaGetLastError()));
}

#define SHOW(call) show(#call, call)

static void use_new_blocks(unsigned seed) {
    void *device, *pinned;
    CHECK(cudaMalloc(&device, 4 * MIB)); /* site: device */
    CHECK(cudaMallocHost(&pinned, MIB)); /* site: pinned */
    use("device", device, 4 * MIB, seed);
    use("pinned", pinned, MIB, seed);
    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(pinned));
}

static void reset() {
    for (unsigned life = 0; life < 3; life++) {
        void *abandoned;
        CHECK(cudaMalloc(&abandoned, 16 * MIB)); /* site: abandoned */
        use_new_blocks(life);
        use_new_blocks(life + 100);
        SHOW(cudaDeviceReset());
        SHOW(cudaFree(abandoned));
    }
}

static void errors() {
    char *device, *pinned;
    void *unused;
    use_new_blocks(1);
    CHECK(cudaMalloc(&device, 4 * MIB));
    CHECK(cudaMallocHost(&pinned, MIB));
    SHOW(cudaMalloc(nullptr, 4 * MIB));
    SHOW(cudaMalloc(&unused, 0));
    SHOW(cudaMalloc(&unused, ~(size_t)0));
    SHOW(cudaMalloc(&unused, MIB * MIB * 4));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(device + 512));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFree(pinned));
    SHOW(cudaFree(device));
    SHOW(cudaFree(device));
    SHOW(cudaFreeHost(pinned));
    SHOW(cudaFreeHost(pinned));

    /* An earlier error must outlive calls that succeed, hits included. */
    EXPECT(cudaSetDevice(-1), cudaErrorInvalidDevice);
    CHECK(cudaMalloc(&device, 4 * MIB));
    CHECK(cudaFree(device));
    EXPECT(cudaGetLastError(), cudaErrorInvalidDevice);
    use_new_blocks(2);
}

static void allocate_and_free(void *spare, void **fresh) {
    SHOW(cudaMalloc(fresh, 4 * MIB));
    SHOW(cudaFree(spare));
}

static void launch_graph(cudaGraph_t graph, cudaStream_t stream, const void *output) {
    cudaGraphExec_t runnable;
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    CHECK(cudaGraphLaunch(runnable, stream));
    printf("graph: checksum %08x\n", checksum(output, MIB));
    CHECK(cudaGraphExecDestroy(runnable));
    CHECK(cudaGraphDestroy(graph));
}

static void capture_once(cudaStreamCaptureMode mode, bool from_other_thread) {
    void *output, *spare, *fresh = nullptr;
    cudaStream_t stream;
    cudaGraph_t graph = nullptr;
    printf("mode %d, %s thread\n", mode, from_other_thread ? "another" : "same");
    CHECK(cudaMalloc(&output, MIB));
    CHECK(cudaMalloc(&spare, 2 * MIB));
    use_new_blocks(mode);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamBeginCapture(stream, mode));
    fill(output, MIB, mode * 2 + from_other_thread, stream);
    if (from_other_thread)
        std::thread(allocate_and_free, spare, &fresh).join();
    else
        allocate_and_free(spare, &fresh);
    SHOW(cudaStreamEndCapture(stream, &graph));
    if (graph)
        launch_graph(graph, stream, output);
    CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFree(output));
}

static void capture() {
    for (auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
                      cudaStreamCaptureModeRelaxed})
        for (bool from_other_thread : {false, true})
            capture_once(mode, from_other_thread);
}

/* Wrong on purpose. A cache would lend the first block again, and hide the extra element. */
static void overrun() {
    void *block;
    CHECK(cudaMalloc(&block, 4000));
    CHECK(cudaFree(block));
    CHECK(cudaMalloc(&block, 3996));
    fill(block, 4000, 0);
    SHOW(cudaDeviceSynchronize());
}

static void plain() {
    use_new_blocks(1);
    use_new_blocks(2);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {{"reset", reset},
                     {"errors", errors},
                     {"capture", capture},
                     {"overrun", overrun},
                     {"plain", plain}};
    for (auto scenario : scenarios)
        if (argc == 2 && strcmp(argv[1], scenario.name) == 0) {
            scenario.run();
            return 0;
        }
    fputs("usage: behaviour reset|errors|capture|overrun|plain\n", stderr);
    return 2;
}
