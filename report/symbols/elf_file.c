#include "report/symbols/elf_file.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const void *range(const elf_file *file, uint64_t offset, uint64_t size, size_t alignment) {
    bool is_inside = offset <= file->size && size <= file->size - offset;
    return is_inside && offset % alignment == 0 ? file->bytes + offset : NULL;
}

static const Elf64_Ehdr *header_of(const elf_file *file) {
    return (const Elf64_Ehdr *)(const void *)file->bytes;
}

static const Elf64_Phdr *segment(const elf_file *file, uint64_t index) {
    const Elf64_Ehdr *header = header_of(file);
    if (index >= header->e_phnum)
        return NULL;
    return range(file, header->e_phoff + index * sizeof(Elf64_Phdr), sizeof(Elf64_Phdr), 8);
}

static const Elf64_Shdr *section(const elf_file *file, uint64_t index) {
    const Elf64_Ehdr *header = header_of(file);
    if (index >= header->e_shnum)
        return NULL;
    return range(file, header->e_shoff + index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr), 8);
}

static const char *string_in(const elf_file *file, const Elf64_Shdr *table, uint64_t offset) {
    const char *strings = table ? range(file, table->sh_offset, table->sh_size, 1) : NULL;
    if (!strings || offset >= table->sh_size)
        return NULL;
    return memchr(strings + offset, 0, table->sh_size - offset) ? strings + offset : NULL;
}

static const Elf64_Shdr *section_named(const elf_file *file, const char *wanted) {
    const Elf64_Shdr *names = section(file, header_of(file)->e_shstrndx), *each = NULL;
    for (uint64_t i = 0; (each = section(file, i)); i++) {
        const char *name = string_in(file, names, each->sh_name);
        if (name && each->sh_type != SHT_NOBITS && strcmp(name, wanted) == 0)
            return each;
    }
    return NULL;
}

static bool notes_hold_id(const elf_file *file, const Elf64_Phdr *notes,
                          const snapshot_module *module) {
    const void *bytes = range(file, notes->p_offset, notes->p_filesz, 1);
    return bytes && memmem(bytes, notes->p_filesz, module->build_id, module->build_id_size);
}

static bool has_build_id(const elf_file *file, const snapshot_module *module) {
    const Elf64_Phdr *each = NULL;
    for (uint64_t i = 0; module->build_id_size && (each = segment(file, i)); i++)
        if (each->p_type == PT_NOTE && notes_hold_id(file, each, module))
            return true;
    return !module->build_id_size;
}

bool elf_file_open(elf_file *file, const char *path, const snapshot_module *module) {
    *file = (elf_file){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    struct stat status;
    void *bytes = MAP_FAILED;
    if (fstat(descriptor, &status) == 0 && status.st_size >= (off_t)sizeof(Elf64_Ehdr))
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        close(descriptor);
        return false;
    }
    *file = (elf_file){bytes, (size_t)status.st_size, descriptor};
    if (memcmp(bytes, ELFMAG, SELFMAG) != 0 || file->bytes[EI_CLASS] != ELFCLASS64 ||
        !has_build_id(file, module))
        elf_file_close(file);
    return file->bytes;
}

bool elf_file_open_debug(elf_file *debug, const elf_file *file, const snapshot_module *module) {
    char path[PATH_MAX], id[2 * BUILD_ID_MAX + 1] = "";
    if (!module->build_id_size)
        return false;
    for (size_t i = 0; i < module->build_id_size && i < BUILD_ID_MAX; i++)
        (void)snprintf(id + 2 * i, 3, "%02x", module->build_id[i]);
    (void)snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    if (elf_file_open(debug, path, module))
        return true;
    const char *link = string_in(file, section_named(file, ".gnu_debuglink"), 0);
    int folder_length = (int)(basename(module->path) - module->path);
    for (int hidden = 0; link && hidden < 2; hidden++) {
        (void)snprintf(path, sizeof path, "%.*s%s%s", folder_length, module->path,
                       hidden ? ".debug/" : "", link);
        if (elf_file_open(debug, path, module))
            return true;
    }
    return false;
}

void elf_file_close(elf_file *file) {
    if (file->bytes) {
        munmap((void *)file->bytes, file->size);
        close(file->descriptor);
    }
    *file = (elf_file){0};
}

bool elf_file_has_dwarf(const elf_file *file) {
    return file->bytes &&
           (section_named(file, ".debug_info") || section_named(file, ".zdebug_info"));
}

static size_t first_query_from(symbol_query *const *queries, size_t count, uint64_t address) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (queries[middle]->address < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void elf_file_name_addresses(const elf_file *file, symbol_query *const *queries, size_t count) {
    const Elf64_Shdr *table = section_named(file, ".symtab");
    table = table ? table : section_named(file, ".dynsym");
    const Elf64_Sym *symbols = table ? range(file, table->sh_offset, table->sh_size, 8) : NULL;
    for (size_t i = 0; symbols && i < table->sh_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        for (size_t at = first_query_from(queries, count, symbol->st_value);
             at < count && queries[at]->address - symbol->st_value < symbol->st_size; at++) {
            /* Of several aliases the last wins, and global symbols come last. */
            queries[at]->name = string_in(file, section(file, table->sh_link), symbol->st_name);
            queries[at]->start = symbol->st_value;
        }
    }
}

const unsigned char *elf_file_loaded(const elf_file *file, uint64_t address, uint64_t size) {
    const Elf64_Phdr *each = NULL;
    for (uint64_t i = 0; (each = segment(file, i)); i++) {
        uint64_t inside = address - each->p_vaddr;
        if (each->p_type == PT_LOAD && inside < each->p_filesz && size <= each->p_filesz - inside)
            return range(file, each->p_offset + inside, size, 1);
    }
    return NULL;
}

/* .eh_frame_hdr, in the only encoding that linkers write. */
typedef struct {
    unsigned char version, pointer_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t start, description;
    } table[];
} unwind_index;

static const unwind_index *unwind_index_of(const elf_file *file, uint64_t *base) {
    const Elf64_Phdr *each = NULL;
    for (uint64_t i = 0; (each = segment(file, i)) && each->p_type != PT_GNU_EH_FRAME;)
        i++;
    const unwind_index *index = each ? range(file, each->p_offset, sizeof *index, 4) : NULL;
    if (!index || memcmp(index, "\x01\x1b\x03\x3b", 4) != 0)
        return NULL;
    *base = each->p_vaddr;
    return range(file, each->p_offset, sizeof *index + index->count * sizeof *index->table, 4);
}

bool elf_file_function_at(const elf_file *file, uint64_t address, uint64_t *start, uint64_t *end) {
    uint64_t base = 0;
    const unwind_index *index = unwind_index_of(file, &base);
    size_t after = 0;
    for (size_t high = index ? index->count : 0; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (base + (uint64_t)index->table[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    /* A description holds its length, its CIE, the function's start and then its size. */
    uint32_t words[4];
    const unsigned char *description =
        after ? elf_file_loaded(file, base + (uint64_t)index->table[after - 1].description,
                                sizeof words)
              : NULL;
    if (!description)
        return false;
    memcpy(words, description, sizeof words);
    *start = base + (uint64_t)index->table[after - 1].start;
    *end = *start + words[3];
    return address < *end;
}
