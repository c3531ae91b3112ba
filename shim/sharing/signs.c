#include "shim/sharing/signs.h"

#include <link.h>
#include <string.h>

#include "shim/cache/mempool.h"
#include "shim/intercept/loader.h"
#include "shim/runtime.h"

static const struct {
    const char *prefix, *reason;
} libraries[] = {
    {"libmpi", "an MPI library is loaded"},
    {"libmpich", "an MPI library is loaded"},
    {"libucp", "UCX is loaded"},
    {"libuct", "UCX is loaded"},
    {"libfabric", "libfabric is loaded"},
    {"libnccl", "NCCL is loaded"},
    {"libnvshmem", "NVSHMEM is loaded"},
    {"libibverbs", "the verbs library is loaded"},
    {"libcufile", "cuFile is loaded"},
    {"libgdrapi", "GDRCopy is loaded"},
};

static _Atomic(const char *) first_sign;

/* libmpi.so, libmpi_cray.so and a wheel's libmpi-1a2b.so, but not libmpir.so. */
static const char *sign_in_name(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        size_t length = strlen(libraries[i].prefix);
        if (!strncmp(name, libraries[i].prefix, length) && strchr("._-", name[length]))
            return libraries[i].reason;
    }
    return NULL;
}

/* The loader relocates these entries in place, except in a read-only dynamic section. */
static const void *dynamic_table(const struct dl_phdr_info *object, const ElfW(Dyn) * entry,
                                 ElfW(Sxword) tag) {
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    uintptr_t address = entry->d_un.d_ptr;
    if (entry->d_tag == DT_NULL)
        return NULL;
    return host_pointer(address < object->dlpi_addr ? address + object->dlpi_addr : address);
}

static bool imports_ipc_export(const struct dl_phdr_info *object, const ElfW(Dyn) * dynamic) {
    const ElfW(Sym) *symbols = dynamic_table(object, dynamic, DT_SYMTAB);
    const char *strings = dynamic_table(object, dynamic, DT_STRTAB);
    const uint32_t *gnu_hash = dynamic_table(object, dynamic, DT_GNU_HASH);
    const uint32_t *hash = gnu_hash ? gnu_hash : dynamic_table(object, dynamic, DT_HASH);
    /* Word 1 is the first defined symbol in one format, and the symbol count in the other. */
    for (uint32_t i = 0; symbols && strings && hash && i < hash[1]; i++) {
        const char *name = strings + symbols[i].st_name;
        if (symbols[i].st_shndx == SHN_UNDEF &&
            (!strcmp(name, "cudaIpcGetMemHandle") || !strcmp(name, "cuIpcGetMemHandle")))
            return true;
    }
    return false;
}

static int inspect(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    const char **sign = data;
    *sign = sign_in_name(object->dlpi_name);
    for (size_t i = 0; i < object->dlpi_phnum && !*sign; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC &&
            imports_ipc_export(object,
                               host_pointer(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr)))
            *sign = "the program imports the IPC export call";
    return *sign != NULL;
}

static const char *sign_in_loaded_objects(void) {
    WALKING_THE_LOADER;
    const char *sign = NULL;
    dl_iterate_phdr(inspect, &sign);
    return sign;
}

static void turn_native(context *pinned, void *reason) {
    VISIT(visit, pinned);
    mempool_retire(pinned, reason);
}

void signs_report(const char *reason) {
    const char *none = NULL;
    if (config.backing == BACKING_AUTO &&
        atomic_compare_exchange_strong(&first_sign, &none, reason))
        context_each(turn_native, (void *)reason);
}

const char *signs_check(void) {
    static atomic_ullong loads_seen;
    if (config.backing != BACKING_AUTO || config.mode != MODE_CACHE || atomic_load(&first_sign))
        return atomic_load(&first_sign);
    unsigned long long loads = loader_history_now().loads;
    const char *sign = loads != atomic_load(&loads_seen) ? sign_in_loaded_objects() : NULL;
    if (sign)
        signs_report(sign);
    atomic_store(&loads_seen, loads);
    return atomic_load(&first_sign);
}
