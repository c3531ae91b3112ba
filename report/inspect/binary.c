#include "report/inspect/binary.h"

#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char damaged[] = "is a truncated or damaged ELF file";

static bool starts_with(const char *text, const char *prefix) {
    return text && !strncmp(text, prefix, strlen(prefix));
}

static bool read_segments(Elf *elf, int descriptor, size_t count, binary_facts *facts) {
    struct stat file;
    if (fstat(descriptor, &file))
        return false;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, (int)i, &segment) ||
            (segment.p_filesz && segment.p_offset + segment.p_filesz > (GElf_Off)file.st_size))
            return false;
        if (segment.p_type == PT_INTERP &&
            (segment.p_filesz >= sizeof facts->loader ||
             pread(descriptor, facts->loader, segment.p_filesz, (off_t)segment.p_offset) < 0))
            return false;
    }
    return true;
}

static void read_needed_libraries(Elf *elf, Elf_Data *data, size_t names, binary_facts *facts) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, names, entry.d_un.d_val) : NULL;
        facts->links_asan |=
            starts_with(name, "libasan.so") || starts_with(name, "libclang_rt.asan");
        facts->shows_cuda |= starts_with(name, "libcuda.so") || starts_with(name, "libcudart.so");
    }
}

static void read_symbols(Elf *elf, Elf_Data *data, size_t names, binary_facts *facts) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        facts->contains_asan |= symbol.st_shndx != SHN_UNDEF &&
                                starts_with(elf_strptr(elf, names, symbol.st_name), "__asan_init");
}

static void read_sections(Elf *elf, binary_facts *facts) {
    size_t names = 0;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names))
        return;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        facts->shows_cuda |= starts_with(elf_strptr(elf, names, header.sh_name), ".nv_fatbin");
        if (header.sh_type == SHT_DYNAMIC)
            read_needed_libraries(elf, elf_getdata(section, NULL), header.sh_link, facts);
        else if (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB)
            read_symbols(elf, elf_getdata(section, NULL), header.sh_link, facts);
    }
}

static const char *read_elf(Elf *elf, int descriptor, binary_facts *facts) {
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return damaged;
    facts->bits = header.e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32;
    facts->is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    facts->machine = header.e_machine;
    facts->is_loadable = header.e_type == ET_EXEC || header.e_type == ET_DYN;
    facts->is_library = !header.e_entry;
    read_sections(elf, facts);
    return read_segments(elf, descriptor, header.e_phnum, facts) ? NULL : damaged;
}

const char *binary_read(int descriptor, binary_facts *facts) {
    char magic[SELFMAG];
    *facts = (binary_facts){0};
    if (pread(descriptor, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return "is neither an ELF file nor a script that starts with #!";
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const char *fault = read_elf(elf, descriptor, facts);
    elf_end(elf);
    return fault;
}

const char *binary_machine_name(const binary_facts *facts) {
    switch (facts->machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_386:
        return "x86";
    case EM_AARCH64:
        return "aarch64";
    case EM_ARM:
        return "ARM";
    case EM_PPC64:
        return "POWER";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "another architecture";
    }
}
