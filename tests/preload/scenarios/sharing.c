/* Memory shared with another process. */
#include "tests/preload/importer.h"

static void describe_bad_exports(CUdeviceptr block) {
    CUipcMemHandle handle, again;
    CUdeviceptr opened;
    void *staging = pinned_block(MIB);
    SAME(cu.IpcGetMemHandle(NULL, block));
    SAME(cu.IpcGetMemHandle(&handle, address_of(staging)));
    OK(cu.IpcGetMemHandle(&handle, block));
    OK(cu.IpcGetMemHandle(&again, block));
    SAME(memcmp(&handle, &again, sizeof handle) == 0);
    SAME(cu.IpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cu.MemFreeHost(staging));
}

SCENARIO(ipc_with_a_forked_importer, .starts_itself = true) {
    importer other = fork_importer();
    CUipcMemHandle handle;
    start_cuda();
    warm(POOLSHIM_DEVICE, 4 * MIB);
    CUdeviceptr recycled = device_block(4 * MIB), fresh = device_block(6 * MIB);
    CUdeviceptr large = device_block(96 * MIB), small[4];
    for (size_t i = 0; i < COUNT(small); i++)
        small[i] = device_block(1000);
    CUdeviceptr freed = device_block(20 * MIB);
    OK(cu.MemFree(freed));
    SAME(cu.IpcGetMemHandle(&handle, freed));

    check_shared(other, recycled, 4 * MIB);
    check_shared(other, fresh, 6 * MIB);
    check_shared(other, large, MIB);
    for (size_t i = 0; i < COUNT(small); i++)
        check_shared(other, small[i], 1000);
    check_shared(other, device_block(20 * MIB), MIB);
    OK(cu.IpcGetMemHandle(&handle, fresh + 4096));
    OK(launch_fill(NULL, fresh, 6 * MIB, 99));
    OK(cu.CtxSynchronize());
    OK(visit(other, handle, 6 * MIB, 99));
    describe_bad_exports(fresh);
    dismiss(other);

    OK(cu.MemFree(recycled));
    OK(cu.MemFree(large));
    CHECK(!driver_knows(recycled) && !driver_knows(large));
}

SCENARIO(ipc_to_an_importer_without_the_shim, .own_process = true, .skip = "mempool") {
    importer other = exec_importer(false);
    CUdeviceptr first = device_block(MIB), second = device_block(MIB);
    bool is_bridged = is_caching() && !is_variant("native");
    EQUAL(visit(other, export_block(first, MIB, 1), MIB, 1) != CUDA_SUCCESS, is_bridged);
    EQUAL(visit(other, export_block(second, MIB, 1), MIB, 1) != CUDA_SUCCESS, is_bridged);
    check_shared(other, device_block(MIB), MIB);
    dismiss(other);
    EXPECT("stderr %d set POOLSHIM_BACKING=native", is_bridged);
}

static void check_memory_is_ordinary(void) {
    importer other = exec_importer(false);
    for (int round = 0; round < 2; round++) {
        CUdeviceptr block = device_block(MIB);
        int capable = 0;
        OK(cu.PointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                                  block));
        SAME(capable);
        if (round)
            check_shared(other, block, MIB);
        OK(cu.MemFree(block));
    }
    dismiss(other);
    EXPECT("account kind=device backing=native : rows=1");
    EXPECT("stderr 0 set POOLSHIM_BACKING=native");
}

SCENARIO(communication_library_means_native, .own_process = true, .only = "bare auto") {
    open_plugin("libmpi.so.40", RTLD_LOCAL);
    check_memory_is_ordinary();
}

SCENARIO(communication_library_loaded_late, .own_process = true, .simulated = true,
         .only = "bare auto") {
    warm(POOLSHIM_DEVICE, MIB);
    open_plugin("libmpi.so.40", RTLD_LOCAL);
    check_memory_is_ordinary();
}

SCENARIO(importing_the_export_call_means_native, .own_process = true, .simulated = true,
         .only = "bare auto") {
    open_plugin("exporter.so", RTLD_LOCAL);
    check_memory_is_ordinary();
}

SCENARIO(exported_pool_goes_once_it_is_empty, .simulated = true, .own_process = true) {
    importer other = exec_importer(true);
    size_t before = truly_free();
    CUdeviceptr block = device_block(MIB);
    warm(POOLSHIM_DEVICE, 60 * MIB);
    check_shared(other, block, MIB);
    dismiss(other);
    OK(cu.MemFree(block));
    poolshim_flush_device();
    EQUAL(truly_free(), before);
}

SCENARIO(importer_outlives_a_reset_of_the_exporter, .simulated = true, .own_process = true) {
    importer other = exec_importer(true);
    check_shared(other, device_block(MIB), MIB);
    OK(cu.DevicePrimaryCtxReset(0));
    start_cuda();
    check_shared(other, device_block(MIB), MIB);
    dismiss(other);
}

/* The child is the importer here, since it has to do more than visit. */
SCENARIO(handle_is_open_on_two_devices_and_one_is_reset, .simulated = true, .starts_itself = true,
         .environment = "SIM_DEVICES=2") {
    CUipcMemHandle handle;
    CUdeviceptr first, second;
    CUcontext other;
    int ends[2];
    OK(pipe(ends));
    pid_t child = fork();
    start_cuda();
    if (child) {
        CUdeviceptr block = device_block(MIB);
        handle = export_block(block, MIB, 1);
        EQUAL(write(ends[1], &handle, sizeof handle), sizeof handle);
        EQUAL(exit_status_of(child), 0);
        EQUAL(mismatches(NULL, block, MIB, 2), 0);
        return;
    }
    close(ends[1]);
    EQUAL(read(ends[0], &handle, sizeof handle), sizeof handle);
    OK(cu.IpcOpenMemHandle(&first, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cu.DevicePrimaryCtxRetain(&other, 1));
    OK(cu.CtxSetCurrent(other));
    load_kernels();
    OK(cu.IpcOpenMemHandle(&second, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cu.DevicePrimaryCtxReset(0));
    OK(launch_fill(NULL, second, MIB, 2));
    OK(cu.CtxSynchronize());
    _exit(0);
}
