/* Shows that it shares memory only by what it imports. */
#include <cuda.h>

CUresult exporter_export(CUipcMemHandle *handle, CUdeviceptr address) {
    return cuIpcGetMemHandle(handle, address);
}
