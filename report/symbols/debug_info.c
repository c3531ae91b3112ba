#include "report/symbols/debug_info.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <setjmp.h>
#include <stdlib.h>

#include "report/notice.h"
#include "report/process.h"

// clang-format off
#define LIBDW_FUNCTIONS(X) \
    X(begin) X(end) X(new_oom_handler) X(get_units) X(ranges) X(child) X(siblingof) X(tag) \
    X(haspc) X(attr) X(attr_integrate) X(formstring) X(formudata) X(getsrc_die) X(lineno) \
    X(linesrc) X(getsrcfiles) X(filesrc)
// clang-format on

enum { NESTING_MAX = 256 };

typedef struct {
    uint64_t start, end;
    Dwarf_Die die;
    size_t unit;
} code_range;

typedef struct {
    code_range *items;
    size_t count, capacity;
} range_index;

/* libdw's own search walks a whole unit for each address, so functions are indexed once. Most lie
 * in namespaces alone; looking inside classes and functions too is left until a search fails. */
typedef struct {
    Dwarf_Die die, content; /* they differ with split DWARF */
    enum { INDEXED_NOTHING, INDEXED_NAMESPACES, INDEXED_EVERYTHING } indexed;
    range_index functions;
} unit;

struct debug_info {
    Dwarf *dwarf;
    unit *units;
    size_t unit_count, unit_capacity;
    range_index unit_ranges;
    bool has_units, is_broken;
};

static struct {
#define DECLARE(name) __typeof__(dwarf_##name) *name;
    LIBDW_FUNCTIONS(DECLARE)
} dw;

static jmp_buf *recovery;

static bool load_libdw(void) {
    void *library = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL);
    bool complete = library;
#define LOAD(name) \
    complete = complete && (dw.name = (__typeof__(dw.name))dlsym(library, "dwarf_" #name));
    LIBDW_FUNCTIONS(LOAD)
    if (!complete)
        notice(LOG_WARN, "call sites have no file and line, as libdw is not usable: %s", dlerror());
    return complete;
}

bool debug_info_prepare(void) {
    static bool tried, loaded;
    if (!process_has_spare_memory())
        return false;
    if (!tried)
        loaded = load_libdw();
    tried = true;
    return loaded;
}

/* libdw's own handler ends the process. */
__attribute__((noreturn)) static void out_of_memory(void) {
    longjmp(*recovery, 1);
}

static void *with_room(void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return items;
    void *grown = reallocarray(items, 2 * count + 16, size);
    if (!grown)
        out_of_memory();
    *capacity = 2 * count + 16;
    return grown;
}

static void index_ranges(range_index *index, Dwarf_Die *die, size_t unit_number) {
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t next = 0; (next = dw.ranges(die, next, &base, &start, &end)) > 0;) {
        if (start == 0) /* a duplicate that the linker dropped */
            continue;
        index->items =
            with_room(index->items, index->count, &index->capacity, sizeof *index->items);
        index->items[index->count++] = (code_range){start, end, *die, unit_number};
    }
}

static int compare_ranges(const void *left, const void *right) {
    const code_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void sort_ranges(range_index *index) {
    if (index->count)
        qsort(index->items, index->count, sizeof *index->items, compare_ranges);
}

static int compare_address(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const code_range *range = item;
    return (address >= range->end) - (address < range->start);
}

static code_range *range_at(const range_index *index, uint64_t address) {
    if (!index->count)
        return NULL;
    return bsearch(&address, index->items, index->count, sizeof *index->items, compare_address);
}

static void index_units(debug_info *info) {
    Dwarf_Die die, content;
    uint8_t type = 0;
    for (Dwarf_CU *at = NULL;
         dw.get_units(info->dwarf, at, &at, NULL, &type, &die, &content) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        info->units = with_room(info->units, info->unit_count, &info->unit_capacity, sizeof(unit));
        bool is_split = type == DW_UT_skeleton && content.addr;
        info->units[info->unit_count++] = (unit){.die = die, .content = is_split ? content : die};
        index_ranges(&info->unit_ranges, &die, info->unit_count - 1);
    }
    sort_ranges(&info->unit_ranges);
    info->has_units = true;
}

static bool may_hold_functions(int tag) {
    return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static void index_functions(unit *owner, Dwarf_Die *parent, unsigned depth) {
    Dwarf_Die child;
    for (int status = dw.child(parent, &child); status == 0;
         status = dw.siblingof(&child, &child)) {
        int tag = dw.tag(&child);
        if (tag == DW_TAG_subprogram)
            index_ranges(&owner->functions, &child, 0);
        bool descends = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                        (owner->indexed == INDEXED_EVERYTHING && may_hold_functions(tag));
        if (descends && depth < NESTING_MAX)
            index_functions(owner, &child, depth + 1);
    }
}

static code_range *function_at(unit *owner, uint64_t address) {
    code_range *found = NULL;
    while (!(found = range_at(&owner->functions, address)) &&
           owner->indexed != INDEXED_EVERYTHING) {
        owner->indexed++;
        owner->functions.count = 0;
        index_functions(owner, &owner->content, 0);
        sort_ranges(&owner->functions);
    }
    return found;
}

/* Moves `scope` to the inlined call inside it that covers the address. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address) {
    Dwarf_Die child;
    for (int status = dw.child(scope, &child); status == 0;) {
        int tag = dw.tag(&child);
        bool is_scope = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
        if (!is_scope || dw.haspc(&child, address) <= 0) {
            status = dw.siblingof(&child, &child);
            continue;
        }
        Dwarf_Die inner = child;
        if (tag == DW_TAG_inlined_subroutine) {
            *scope = inner;
            return true;
        }
        status = dw.child(&inner, &child);
    }
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dw.formstring(dw.attr_integrate(die, name, &attribute));
}

static uint64_t number_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dw.formudata(dw.attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static source_frame innermost_line(unit *owner, uint64_t address) {
    source_frame frame = {.folder = text_attribute(&owner->die, DW_AT_comp_dir)};
    Dwarf_Line *row = dw.getsrc_die(&owner->die, address);
    int line = 0;
    if (row && dw.lineno(row, &line) == 0) {
        frame.file = dw.linesrc(row, NULL, NULL);
        frame.line = (uint64_t)line;
    }
    return frame;
}

static void move_to_caller(source_frame *frame, unit *owner, Dwarf_Die *inlined) {
    Dwarf_Files *files = NULL;
    bool has_files = dw.getsrcfiles(&owner->die, &files, NULL) == 0;
    frame->file = has_files
                      ? dw.filesrc(files, number_attribute(inlined, DW_AT_call_file), NULL, NULL)
                      : NULL;
    frame->line = number_attribute(inlined, DW_AT_call_line);
}

static size_t find_frames(debug_info *info, uint64_t address, source_frame *frames) {
    if (!info->has_units)
        index_units(info);
    const code_range *place = range_at(&info->unit_ranges, address);
    if (!place)
        return 0;
    unit *owner = &info->units[place->unit];
    source_frame frame = frames[0] = innermost_line(owner, address);
    const code_range *function = function_at(owner, address);
    if (!function)
        return 1;
    Dwarf_Die scopes[INLINE_DEPTH_MAX] = {function->die}, scope = function->die;
    size_t count = 1;
    while (enter_inlined(&scope, address) && count < INLINE_DEPTH_MAX)
        scopes[count++] = scope;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *die = &scopes[count - 1 - i];
        frame.linkage_name = text_attribute(die, DW_AT_linkage_name);
        frame.plain_name = text_attribute(die, DW_AT_name);
        frames[i] = frame;
        move_to_caller(&frame, owner, die);
    }
    return count;
}

size_t debug_info_frames(debug_info *info, uint64_t address,
                         source_frame frames[INLINE_DEPTH_MAX]) {
    static jmp_buf here;
    recovery = &here;
    if (setjmp(here) != 0)
        info->is_broken = true;
    return info->is_broken ? 0 : find_frames(info, address, frames);
}

debug_info *debug_info_open(int descriptor) {
    debug_info *info = debug_info_prepare() ? calloc(1, sizeof *info) : NULL;
    if (!info || !(info->dwarf = dw.begin(descriptor, DWARF_C_READ))) {
        free(info);
        return NULL;
    }
    dw.new_oom_handler(info->dwarf, out_of_memory);
    return info;
}

void debug_info_close(debug_info *info) {
    if (!info)
        return;
    for (size_t i = 0; i < info->unit_count; i++)
        free(info->units[i].functions.items);
    free(info->units);
    free(info->unit_ranges.items);
    dw.end(info->dwarf);
    free(info);
}
