/* A second process that opens IPC handles on request. */
#ifndef POOLSHIM_IMPORTER_H
#define POOLSHIM_IMPORTER_H

#include "tests/preload/scenario.h"

typedef struct {
    pid_t process;
    int channel;
} importer;

/* A forked importer must be started before CUDA is. */
importer fork_importer(void);
importer exec_importer(bool with_the_shim);
void dismiss(importer other);

/* The importer opens the handle twice, checks that `size` bytes hold `value`, overwrites them with
 * `value + 1` and closes it. Returns the status of opening it. */
CUresult visit(importer other, CUipcMemHandle handle, size_t size, uint32_t value);

/* Fills the block and exports it. */
CUipcMemHandle export_block(CUdeviceptr block, size_t size, uint32_t value);

/* Exports the block and sees that each process reads what the other wrote. */
void check_shared(importer other, CUdeviceptr block, size_t size);

#endif
