/* Modules and launches. PTX is not compiled: a kernel is a C function found by its entry name. */
#include <stdio.h>

#include "tests/sim/driver.h"

enum { MAX_KERNELS = 32 };
#define SPILL_BYTES (256 * MIB)

struct CUfunc_st {
    const char *name, *parameter_sizes;
    sim_kernel_body *body;
};

struct CUmod_st {
    object header;
    char *text;
    CUdeviceptr global;
};

static void fill(const uint64_t *arguments) {
    uint32_t *words = sim_touch(arguments[0], arguments[1] * sizeof *words);
    for (uint64_t i = 0; words && i < arguments[1]; i++)
        words[i] = (uint32_t)arguments[2];
}

static void verify(const uint64_t *arguments) {
    const uint32_t *words = sim_touch(arguments[0], arguments[1] * sizeof *words);
    uint32_t *mismatches = sim_touch(arguments[3], sizeof *mismatches), found = 0;
    for (uint64_t i = 0; words && i < arguments[1]; i++)
        found += words[i] != arguments[2];
    if (mismatches && found)
        *mismatches += found;
}

static void touch_word(const uint64_t *arguments) {
    sim_touch(arguments[0], sizeof(uint32_t));
}

static struct CUfunc_st kernels[MAX_KERNELS] = {
    {"hold", "84", touch_word},
    {"spill", "8", touch_word},
    {"fill", "884", fill},
    {"verify", "8848", verify},
};

static CUfunction kernel_slot(const char *name) {
    CUfunction slot = kernels;
    while (slot->name && strcmp(slot->name, name) != 0)
        slot++;
    return slot;
}

void sim_define_kernel(const char *name, const char *parameter_sizes, sim_kernel_body *body) {
    LOCK();
    CUfunction slot = kernel_slot(name);
    require(slot < &kernels[MAX_KERNELS - 1] && strlen(parameter_sizes) <= MAX_ARGUMENTS,
            "sim_define_kernel");
    *slot = (struct CUfunc_st){name, parameter_sizes, body};
}

static void unload(object *header) {
    CUmodule module = (CUmodule)header;
    if (module->global)
        block_release(block_containing(module->global));
    free(module->text);
}

/* Only a module's first global array takes memory. */
static CUresult load(CUmodule *loaded, const char *text) {
    VALID(loaded && text);
    const char *declaration = strstr(text, ".global .align");
    const char *bound = declaration ? strchr(declaration, '[') : NULL;
    CUdeviceptr global = 0;
    if (bound)
        TRY(block_allocate(&global, strtoull(bound + 1, NULL, 10), GRAPH_OWNED, current()));
    CUmodule module = *loaded = object_create(MODULE, sizeof *module, current());
    module->header.finish = unload;
    module->global = global;
    module->text = strdup(text);
    require(module->text, "strdup");
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER_CONTEXT();
    return load(module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    ENTER_CONTEXT();
    return load(module, image);
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER_CONTEXT();
    return object_destroy(module, MODULE);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                              const char *name) {
    ENTER_CONTEXT();
    TRY(object_check(module, MODULE));
    if (!module->global || !strstr(module->text, name))
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = module->global;
    if (size)
        *size = block_containing(module->global)->span.size;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER_CONTEXT();
    TRY(object_check(module, MODULE));
    VALID(function && name);
    char entry[128];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    if (!strstr(module->text, entry) || !kernel_slot(name)->name)
        return CUDA_ERROR_NOT_FOUND;
    *function = kernel_slot(name);
    return CUDA_SUCCESS;
}

/* The local memory lasts as long as the context, so its legacy stream pays for it. */
static CUresult reserve_local_memory(CUcontext context) {
    object *payer = &context->legacy_stream->header;
    return payer->charge ? CUDA_SUCCESS : object_charge(payer, SPILL_BYTES);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    ENTER_CONTEXT();
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    VALID(grid_x && block_x && parameters);
    operation launch = {.body = function->body};
    for (size_t i = 0; function->parameter_sizes[i]; i++)
        memcpy(&launch.arguments[i], parameters[i], (size_t)(function->parameter_sizes[i] - '0'));
    if (!strcmp(function->name, "hold")) {
        launch.gate = launch.arguments[0];
        launch.hold_ns = launch.arguments[1] * 1000000;
    }
    if (!strcmp(function->name, "spill"))
        TRY(reserve_local_memory(context));
    return stream_submit(stream, launch);
}
