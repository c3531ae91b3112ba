#include "report/symbols/symbols.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/symbols/debug_info.h"
#include "report/symbols/names.h"
#include "report/symbols/stripped.h"

typedef struct address_record {
    symbol_query symbol;
    named_address named; /* no frames until it is asked about */
    struct address_record *next_in_module;
} address_record;

typedef struct {
    snapshot_module identity;
    frame_role role;
    address_record *addresses;
    size_t address_count;
    bool is_open;
    elf_file file, debug_file;
    debug_info *lines;
} module_record;

static const snapshot_module generated_code = {.path = "(generated)"};

/* A path may hold different builds in the course of one run. */
static module_record *module_by_identity(symbolizer *names, const snapshot_module *given) {
    const char *path = dictionary_intern(&names->texts, given->path);
    uint64_t key[1 + BUILD_ID_MAX / sizeof(uint64_t)] = {(uintptr_t)path};
    memcpy(key + 1, given->build_id, given->build_id_size);
    module_record *module =
        path ? dictionary_get(&names->modules, key, sizeof key, sizeof *module) : NULL;
    if (module && !module->identity.path) {
        module->identity = *given;
        module->identity.path = path;
        module->role = given == &generated_code ? ROLE_WRAPPER : role_of_module(path);
    }
    return module;
}

static module_record *module_for(symbolizer *names, const snapshot_module *given) {
    module_record **known =
        dictionary_get(&names->modules_by_pointer, &given, sizeof given, sizeof *known);
    if (known && !*known)
        *known = module_by_identity(names, given ? given : &generated_code);
    return known ? *known : NULL;
}

static address_record *address_for(symbolizer *names, module_record *module, uint64_t offset) {
    uint64_t key[] = {(uintptr_t)module, offset};
    size_t known = names->addresses.count;
    address_record *address =
        module ? dictionary_get(&names->addresses, key, sizeof key, sizeof *address) : NULL;
    if (address && names->addresses.count > known) {
        address->symbol.address = offset - 1; /* inside the call, not after it */
        address->next_in_module = module->addresses;
        module->addresses = address;
        module->address_count++;
    }
    return address;
}

bool symbols_announce(symbolizer *names, snapshot_frame frame) {
    return address_for(names, module_for(names, frame.module), frame.offset);
}

frame_role symbols_module_role(symbolizer *names, const snapshot_module *module) {
    const module_record *record = module_for(names, module);
    return record ? record->role : ROLE_WRAPPER;
}

static int compare_queries(const void *left, const void *right) {
    const symbol_query *a = *(symbol_query *const *)left, *b = *(symbol_query *const *)right;
    return (a->address > b->address) - (a->address < b->address);
}

static void open_files(module_record *module) {
    const snapshot_module *identity = &module->identity;
    /* A program that was rebuilt or deleted while it ran can still be read through /proc. */
    if (identity->path[0] != '/' ||
        (!elf_file_open(&module->file, identity->path, identity) &&
         !(identity->build_id_size && elf_file_open(&module->file, "/proc/self/exe", identity))))
        return;
    if (module->role != ROLE_USER)
        return;
    if (elf_file_has_dwarf(&module->file))
        module->lines = debug_info_open(module->file.descriptor);
    else if (elf_file_open_debug(&module->debug_file, &module->file, identity))
        module->lines = debug_info_open(module->debug_file.descriptor);
}

static bool open_module(module_record *module) {
    symbol_query **queries = calloc(module->address_count, sizeof *queries);
    if (!queries)
        return false;
    size_t count = 0;
    for (address_record *address = module->addresses; address; address = address->next_in_module) {
        address->symbol.name = NULL;
        queries[count++] = &address->symbol;
    }
    qsort(queries, count, sizeof *queries, compare_queries);
    open_files(module);
    if (module->file.bytes)
        elf_file_name_addresses(&module->file, queries, count);
    if (module->debug_file.bytes)
        elf_file_name_addresses(&module->debug_file, queries, count);
    free(queries);
    module->is_open = true;
    return true;
}

static const char *source_path(symbolizer *names, const source_frame *source) {
    if (!source->file || !source->line)
        return "";
    if (source->file[0] == '/' || !source->folder || source->folder[0] != '/')
        return dictionary_intern(&names->texts, source->file);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", source->folder, source->file);
    return dictionary_intern(&names->texts, path);
}

static const char *label_of(symbolizer *names, const named_frame *frame, const char *module_name) {
    char label[2 * NAME_SIZE_MAX + 32];
    if (*frame->file)
        (void)snprintf(label, sizeof label, "%s %.255s:%" PRIu64, frame->function,
                       basename(frame->file), frame->line);
    else if (frame->has_symbol)
        (void)snprintf(label, sizeof label, "%s+0x%" PRIx64 " (%.255s)", frame->function,
                       frame->offset, module_name);
    else
        return frame->function;
    return dictionary_intern(&names->texts, label);
}

static bool name_frame(symbolizer *names, const module_record *module, const symbol_query *symbol,
                       const source_frame *source, named_frame *frame) {
    const char *module_name = basename(module->identity.path);
    char function[NAME_SIZE_MAX];
    frame->has_symbol = source->linkage_name || source->plain_name;
    if (source->linkage_name)
        name_from_symbol(source->linkage_name, function);
    else if (source->plain_name)
        name_shorten(source->plain_name, function);
    else if (!strcmp(module_name,
                     generated_code.path)) /* its address differs from process to process */
        (void)snprintf(function, sizeof function, "%.200s", module_name);
    else
        (void)snprintf(function, sizeof function, "%.200s+0x%" PRIx64, module_name,
                       symbol->address + 1);
    frame->function = dictionary_intern(&names->texts, function);
    frame->file = source_path(names, source);
    if (!frame->function || !frame->file)
        return false;
    frame->line = *frame->file ? source->line : 0;
    frame->offset = *frame->file || !symbol->name ? 0 : symbol->address + 1 - symbol->start;
    frame->role = module->role == ROLE_USER
                      ? role_of_function(frame->has_symbol ? function : "", frame->file)
                      : module->role;
    frame->label = label_of(names, frame, module_name);
    return frame->label;
}

static bool name_address(symbolizer *names, const module_record *module, address_record *address) {
    const symbol_query *symbol = &address->symbol;
    source_frame sources[INLINE_DEPTH_MAX];
    size_t count = module->lines ? debug_info_frames(module->lines, symbol->address, sources) : 0;
    if (!count)
        sources[count++] = (source_frame){0};
    if (symbol->name && !sources[count - 1].linkage_name)
        sources[count - 1].linkage_name = symbol->name;
    named_frame *frames = arena_take(&names->addresses.memory, count, sizeof *frames);
    for (size_t i = 0; i < count; i++)
        if (!frames || !name_frame(names, module, symbol, &sources[i], &frames[i]))
            return false;
    address->named = (named_address){.frames = frames, .count = (uint32_t)count};
    if (!frames->has_symbol && module->role == ROLE_USER && module->file.bytes) {
        address->named.is_runtime_entry = stripped_is_runtime_entry(&module->file, symbol->address);
        address->named.is_forwarder = stripped_is_forwarder(&module->file, symbol->address);
    }
    return true;
}

const named_address *symbols_name(symbolizer *names, snapshot_frame frame) {
    module_record *module = module_for(names, frame.module);
    address_record *address = address_for(names, module, frame.offset);
    if (!address || address->named.count)
        return address ? &address->named : NULL;
    bool is_open = module->is_open || open_module(module);
    return is_open && name_address(names, module, address) ? &address->named : NULL;
}

void symbols_end_report(symbolizer *names) {
    for (module_record *each = dictionary_first(&names->modules); each;
         each = dictionary_next(each)) {
        debug_info_close(each->lines);
        elf_file_close(&each->file);
        elf_file_close(&each->debug_file);
        each->lines = NULL;
        each->is_open = false;
    }
    dictionary_release(&names->modules_by_pointer);
}

void symbols_release(symbolizer *names) {
    symbols_end_report(names);
    dictionary_release(&names->modules);
    dictionary_release(&names->addresses);
    dictionary_release(&names->texts);
}
