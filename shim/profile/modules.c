#include "shim/profile/modules.h"

#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pool/size_class.h"
#include "report/settings/settings.h"
#include "shim/mappings.h"

/* A program can generate and load libraries without end. */
enum { MOST_MODULES = 4096 };

typedef struct module {
    snapshot_module known;
    struct module *next;
    char loaded_as[];
} module;

static _Atomic(module *) modules;

typedef struct {
    const char *name;
    const ElfW(Phdr) * headers;
    uintptr_t bias, code;
    ElfW(Half) header_count;
} object;

static const void *at(const object *loaded, const ElfW(Phdr) * segment) {
    return (const void *)(loaded->bias + segment->p_vaddr); // NOLINT(performance-no-int-to-ptr)
}

static void read_notes(const char *notes, const ElfW(Phdr) * segment, snapshot_module *known) {
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + offset, sizeof note);
        size_t name = offset + sizeof note;
        size_t content = round_up(name + note.n_namesz, alignment);
        offset = round_up(content + note.n_descsz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && content + note.n_descsz <= segment->p_memsz &&
            note.n_descsz <= BUILD_ID_MAX && note.n_namesz == 4 &&
            !memcmp(notes + name, "GNU", 4)) {
            memcpy(known->build_id, notes + content, note.n_descsz);
            known->build_id_size = (uint8_t)note.n_descsz;
        }
    }
}

/* The name that an object was loaded by may be relative to a directory that the program has left.
 */
static char *absolute_path(const object *loaded) {
    if (*loaded->name == '/')
        return strdup(loaded->name);
    char *mapped = mapped_file_at(loaded->code);
    return mapped ? mapped : realpath(*loaded->name ? loaded->name : "/proc/self/exe", NULL);
}

static module *create(const object *loaded, snapshot_module known) {
    const char *name = loaded->name;
    size_t size = strlen(name) + 1;
    module *fresh = malloc(sizeof *fresh + size);
    if (!fresh)
        return NULL;
    memcpy(fresh->loaded_as, name, size);
    fresh->known = known;
    const char *path = absolute_path(loaded);
    fresh->known.path = path ? path : fresh->loaded_as;
    return fresh;
}

static void destroy(module *unlisted) {
    if (unlisted->known.path != unlisted->loaded_as)
        free((char *)unlisted->known.path);
    free(unlisted);
}

static const snapshot_module *intern(const object *loaded) {
    snapshot_module known = {0};
    for (size_t i = 0; i < loaded->header_count; i++)
        if (loaded->headers[i].p_type == PT_NOTE)
            read_notes(at(loaded, &loaded->headers[i]), &loaded->headers[i], &known);
    for (;;) {
        module *first = atomic_load(&modules);
        size_t count = 0;
        for (module *each = first; each; each = each->next, count++)
            if (!memcmp(each->known.build_id, known.build_id, BUILD_ID_MAX) &&
                !strcmp(each->loaded_as, loaded->name))
                return &each->known;
        module *fresh = count < MOST_MODULES ? create(loaded, known) : NULL;
        if (!fresh)
            return NULL;
        fresh->next = first;
        if (atomic_compare_exchange_strong(&modules, &first, fresh))
            return &fresh->known;
        destroy(fresh);
    }
}

enum { MOST_OBJECTS_IN_A_STACK = 48 };

typedef struct {
    const uintptr_t *addresses;
    size_t count, remaining, object_count;
    object objects[MOST_OBJECTS_IN_A_STACK];
    uint8_t owner[SETTING_MAX_STACK_DEPTH]; /* index in `objects` plus 1 */
} search;

static bool claim_addresses(search *wanted, uintptr_t start, uintptr_t size) {
    size_t before = wanted->remaining;
    for (size_t i = 0; i < wanted->count; i++) {
        if (!wanted->owner[i] && wanted->addresses[i] - 1 - start < size) {
            wanted->owner[i] = (uint8_t)(wanted->object_count + 1);
            wanted->remaining--;
        }
    }
    return wanted->remaining < before;
}

/* Runs under the loader's lock, so it only takes notes. */
static int search_object(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    search *wanted = data;
    uintptr_t code = 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            claim_addresses(wanted, start, segment->p_memsz))
            code = start;
    }
    if (code)
        wanted->objects[wanted->object_count++] =
            (object){info->dlpi_name, info->dlpi_phdr, info->dlpi_addr, code, info->dlpi_phnum};
    return !wanted->remaining || wanted->object_count == MOST_OBJECTS_IN_A_STACK;
}

void modules_locate(const uintptr_t *addresses, size_t count, snapshot_frame *frames) {
    search wanted = {.addresses = addresses, .count = count, .remaining = count};
    const snapshot_module *known[MOST_OBJECTS_IN_A_STACK + 1] = {NULL};
    dl_iterate_phdr(search_object, &wanted);
    for (size_t i = 0; i < wanted.object_count; i++)
        known[i + 1] = intern(&wanted.objects[i]);
    for (size_t i = 0; i < count; i++) {
        const snapshot_module *owner = known[wanted.owner[i]];
        uintptr_t bias = owner ? wanted.objects[wanted.owner[i] - 1].bias : 0;
        frames[i] = (snapshot_frame){owner, addresses[i] - bias};
    }
}
