/* The pool bridge. Every connection here goes to the socket that this very process listens on,
 * which is found among its own descriptors. */
#include <fcntl.h>

#include "tests/preload/importer.h"

#include "shim/sharing/bridge.h"

#define BRIDGE_SCENARIO(id, ...) \
    SCENARIO(id, .own_process = true, .simulated = true, .only = "auto", __VA_ARGS__)

enum { MOST_DESCRIPTORS = 1024, NOBODY = 65534, PATTERN = 41 };

static struct sockaddr_un bridge;
static socklen_t bridge_length;

static bool is_listening(void) {
    for (int file = 0; file < MOST_DESCRIPTORS; file++) {
        bridge_length = sizeof bridge;
        if (!getsockname(file, (struct sockaddr *)&bridge, &bridge_length) &&
            bridge_length > sizeof bridge.sun_family + 10 &&
            !memcmp(bridge.sun_path, "\0poolshim-", 10))
            return true;
    }
    return false;
}

static CUipcMemHandle open_the_bridge(CUdeviceptr block) {
    CHECK(!is_listening());
    CUipcMemHandle handle = export_block(block, MIB, PATTERN);
    CHECK(is_listening());
    return handle;
}

static int call_the_bridge(void) {
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    OK(connect(connection, (struct sockaddr *)&bridge, bridge_length));
    return connection;
}

/* Whether the bridge answers, rather than hangs up. */
static bool is_served(const void *message, size_t size) {
    char answer[512];
    int connection = call_the_bridge();
    send(connection, message, size, MSG_NOSIGNAL);
    ssize_t received = recv(connection, answer, sizeof answer, 0);
    close(connection);
    return received > 0;
}

static int open_descriptors(void) {
    int count = 0;
    for (int file = 0; file < MOST_DESCRIPTORS; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

BRIDGE_SCENARIO(bridge_survives_junk_and_dead_peers, .stress = true) {
    static unsigned char junk[65536];
    static const size_t sizes[] = {0,  1,    sizeof(bridge_ticket) - 1, sizeof(bridge_ticket),
                                   64, 65536};
    importer other = exec_importer(true);
    CUipcMemHandle handle = open_the_bridge(device_block(MIB));
    int descriptors = open_descriptors();
    uint64_t seed = 9;
    for (size_t i = 0; i < sizeof junk; i++)
        junk[i] = (unsigned char)random_below(&seed, 256);
    for (size_t i = 0; i < COUNT(sizes); i++)
        CHECK(!is_served(junk, sizes[i]));
    for (int i = 0; i < 200; i++) {
        int connection = call_the_bridge();
        if (i % 2)
            send(connection, &handle, sizeof(bridge_ticket), MSG_NOSIGNAL);
        close(connection);
    }
    OK(visit(other, handle, MIB, PATTERN));
    for (double end = seconds() + 5; open_descriptors() != descriptors; sleep_ms(5))
        CHECK(seconds() < end);
    dismiss(other);
}

BRIDGE_SCENARIO(bridge_is_not_held_up_by_silent_peers) {
    importer other = exec_importer(true);
    CUipcMemHandle handle = open_the_bridge(device_block(MIB));
    for (int i = 0; i < 100; i++)
        call_the_bridge();
    OK(visit(other, handle, MIB, PATTERN));
    dismiss(other);
}

BRIDGE_SCENARIO(bridge_serves_only_holders_of_the_handle) {
    importer other = exec_importer(true);
    CUdeviceptr block = device_block(MIB);
    CUipcMemHandle handle = open_the_bridge(block);
    CHECK(is_served(&handle, sizeof(bridge_ticket)));
    for (size_t i = 0; i < BRIDGE_SECRET_BYTES; i++) {
        CUipcMemHandle wrong = handle;
        wrong.reserved[offsetof(bridge_ticket, secret) + i] ^= 1;
        CHECK(!is_served(&wrong, sizeof(bridge_ticket)));
        EQUAL(visit(other, wrong, MIB, PATTERN), CUDA_ERROR_INVALID_VALUE);
    }
    OK(visit(other, handle, MIB, PATTERN));
    OK(cu.MemFree(block));
    EQUAL(visit(other, handle, MIB, PATTERN), CUDA_ERROR_INVALID_VALUE);
    dismiss(other);
}

BRIDGE_SCENARIO(bridge_serves_only_its_own_user) {
    enum { REFUSED = 10, SERVED, NO_OTHER_USER };
    CUipcMemHandle handle = open_the_bridge(device_block(MIB));
    pid_t child = fork();
    if (!child) {
        if (geteuid() == NOBODY || setuid(NOBODY))
            _exit(NO_OTHER_USER);
        _exit(is_served(&handle, sizeof(bridge_ticket)) ? SERVED : REFUSED);
    }
    int outcome = exit_status_of(child);
    if (outcome == NO_OTHER_USER)
        skip("only root can become another user");
    EQUAL(outcome, REFUSED);
    CHECK(is_served(&handle, sizeof(bridge_ticket)));
}

BRIDGE_SCENARIO(bridge_is_not_inherited) {
    CUipcMemHandle handle = open_the_bridge(device_block(MIB));
    pid_t child = fork();
    if (!child)
        _exit(is_listening());
    EQUAL(exit_status_of(child), 0);
    CHECK(is_served(&handle, sizeof(bridge_ticket)));
}

SCENARIO(exporter_has_ended, .starts_itself = true, .simulated = true, .only = "bare auto") {
    CUipcMemHandle handle;
    CUdeviceptr block;
    int ends[2];
    OK(pipe(ends));
    pid_t child = fork();
    start_cuda();
    if (!child) {
        handle = export_block(device_block(MIB), MIB, PATTERN);
        _exit(write(ends[1], &handle, sizeof handle) != sizeof handle);
    }
    EQUAL(exit_status_of(child), 0);
    EQUAL(read(ends[0], &handle, sizeof handle), sizeof handle);
    SAME(cu.IpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
}
