#include "report/symbols/blame.h"

#include <string.h>

enum {
    RUNTIME_DEPTH_MAX = 8,
    FORWARDERS_MAX = 2,
    /* CuPy's operations reach its allocator through the interpreter. */
    FRAMES_PAST_INTERPRETER = 24,
};

typedef struct {
    symbolizer *names;
    const snapshot_frame *stack;
    uint32_t depth;
    bool failed;
} search;

static const named_address *name_at(search *in, uint32_t index) {
    static const named_frame unknown = {.function = "", .file = "", .role = ROLE_WRAPPER};
    static const named_address nothing = {.frames = &unknown, .count = 1};
    const named_address *named = symbols_name(in->names, in->stack[index]);
    in->failed |= !named;
    return named ? named : &nothing;
}

static frame_role module_role_at(const search *in, uint32_t index) {
    return symbols_module_role(in->names, in->stack[index].module);
}

static verdict outermost_at(search *in, uint32_t index) {
    const named_address *named = name_at(in, index);
    return (verdict){index, named->count - 1, &named->frames[named->count - 1], NULL};
}

static uint32_t past_forwarders(search *in, uint32_t index) {
    for (int i = 0; i < FORWARDERS_MAX && index < in->depth && name_at(in, index)->is_forwarder;
         i++)
        index++;
    return index;
}

/* A stripped program's first frames may be static cudart's. */
static uint32_t past_stripped_runtime(search *in) {
    uint32_t first = 0;
    while (first < in->depth && module_role_at(in, first) == ROLE_WRAPPER)
        first++;
    const snapshot_module *inner = first ? in->stack[first - 1].module : NULL;
    if (first == in->depth || module_role_at(in, first) != ROLE_USER)
        return first;
    if (inner && strstr(inner->path, "/libcudart"))
        return past_forwarders(in, first);
    for (uint32_t i = first; i < in->depth && i < first + RUNTIME_DEPTH_MAX; i++) {
        if (in->stack[i].module != in->stack[first].module || name_at(in, i)->frames->has_symbol)
            break;
        if (name_at(in, i)->is_runtime_entry)
            return past_forwarders(in, i + 1);
    }
    return first;
}

/* The insides of a statically linked library look like the user's code, up to its entry point. */
static uint32_t past_static_library(search *in, uint32_t index) {
    for (uint32_t i = index; i < in->depth && in->stack[i].module == in->stack[index].module; i++) {
        const named_frame *frame = outermost_at(in, i).frame;
        if (*frame->file)
            break;
        if (frame->role == ROLE_LIBRARY && !strstr(frame->function, "::"))
            return i + 1;
    }
    return index;
}

/* Leaves `found->address` at the interpreter or the end if there is no frame of the user's. */
static bool find_user(search *in, uint32_t start, verdict *found) {
    uint32_t i = start;
    for (; i < in->depth && module_role_at(in, i) != ROLE_INTERPRETER; i++) {
        const named_address *named = module_role_at(in, i) == ROLE_USER ? name_at(in, i) : NULL;
        for (uint32_t j = 0; named && j < named->count; j++) {
            if (named->frames[j].role != ROLE_USER)
                continue;
            uint32_t outside = past_static_library(in, i);
            if (outside > i)
                return find_user(in, outside, found);
            *found = (verdict){i, j, &named->frames[j], NULL};
            return true;
        }
    }
    found->address = i;
    return false;
}

static bool find_operation(search *in, uint32_t end, verdict *found) {
    bool has_fallback = false;
    for (uint32_t i = 0; i < in->depth && i < end; i++) {
        if (module_role_at(in, i) != ROLE_FRAMEWORK)
            continue;
        verdict here = outermost_at(in, i);
        bool is_operation = here.frame->has_symbol && !is_framework_allocator(here.frame->function);
        if (is_operation || !has_fallback)
            *found = here;
        if (is_operation)
            return true;
        has_fallback = true;
    }
    return has_fallback;
}

/* The outermost library frame below `end`, preferring one with a name: an entry point that ends
 * in a jump leaves none of its own. */
static bool find_entry_point(search *in, uint32_t end, bool or_framework, verdict *found) {
    bool has_fallback = false;
    for (uint32_t i = end; i-- > 0;) {
        frame_role role = module_role_at(in, i);
        role = role == ROLE_USER ? outermost_at(in, i).frame->role : role;
        if (role != ROLE_LIBRARY && !(role == ROLE_FRAMEWORK && or_framework))
            continue;
        verdict here = outermost_at(in, i);
        if (has_fallback && in->stack[i].module != in->stack[found->address].module)
            break;
        if (here.frame->has_symbol || !has_fallback)
            *found = here;
        if (here.frame->has_symbol)
            return true;
        has_fallback = true;
    }
    return has_fallback;
}

static const char *library_call(search *in, uint32_t end, bool or_framework) {
    verdict entry = {0};
    if (!find_entry_point(in, end, or_framework, &entry))
        return NULL;
    return entry.frame->has_symbol ? entry.frame->function
                                   : basename(in->stack[entry.address].module->path);
}

bool blame_stack(symbolizer *names, const snapshot_frame *stack, uint32_t depth, verdict *found) {
    search in = {names, stack, depth, false};
    bool is_users = find_user(&in, past_stripped_runtime(&in), found);
    uint32_t end = found->address;
    if (is_users || find_operation(&in, end + FRAMES_PAST_INTERPRETER, found))
        found->via = library_call(&in, found->address, is_users);
    else if (!find_entry_point(&in, end, true, found))
        *found = outermost_at(&in, end < depth ? end : depth - 1);
    return !in.failed;
}
