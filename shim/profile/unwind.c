#include "shim/profile/unwind.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <string.h>

#include "shim/intercept/loader.h"
#include "shim/lock.h"
#include "shim/runtime.h"

/* The most frames between here and a hook, CUPTI's among them. */
enum { OWN_FRAMES = 24, FARTHEST_SLOT = 1 << 30 };

#define STRING(name) #name
#define SYMBOL(macro) STRING(macro)

#if defined(__x86_64__)
#define FRAME_POINTER UNW_X86_64_RBP
#define SAVE_REGISTERS library.getcontext
#else
#define FRAME_POINTER UNW_AARCH64_X29
#define SAVE_REGISTERS unw_getcontext
#endif

typedef struct {
    int (*backtrace)(void **, int);
    int (*init_local)(unw_cursor_t *, unw_context_t *);
    int (*step)(unw_cursor_t *);
    int (*get_reg)(unw_cursor_t *, unw_regnum_t, unw_word_t *);
    int (*get_save_loc)(unw_cursor_t *, int, unw_save_loc_t *);
#if defined(__x86_64__)
    int (*getcontext)(unw_context_t *);
#endif
} unwinder;

static const char *const names[] = {
    "unw_backtrace",
    SYMBOL(unw_init_local),
    SYMBOL(unw_step),
    SYMBOL(unw_get_reg),
    SYMBOL(unw_get_save_loc),
#if defined(__x86_64__)
    SYMBOL(unw_tdep_getcontext),
#endif
};

static unwinder library;
static _Atomic enum { UNOPENED, OPEN, MISSING } library_state;

/* unw_backtrace frees its cache so late in a thread's end that ThreadSanitizer has already let go
 * of the thread, and crashes. Stepping is slower and keeps nothing. */
extern void thread_sanitizer(void) __asm__("__tsan_init") __attribute__((weak));

static int backtrace_by_steps(void **trace, int room) {
    unw_context_t registers;
    unw_cursor_t cursor;
    int count = 0;
    SAVE_REGISTERS(&registers);
    if (library.init_local(&cursor, &registers))
        return 0;
    while (count < room && library.step(&cursor) > 0 &&
           !library.get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&trace[count]))
        count++;
    return count;
}

static bool open_library(void) {
    if (atomic_load(&library_state) != UNOPENED)
        return atomic_load(&library_state) == OPEN;
    unwinder found;
    bool usable = loader_resolve(dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL), names,
                                 sizeof names / sizeof *names, &found);
    if (thread_sanitizer)
        found.backtrace = backtrace_by_steps;
    lock_state();
    bool is_first = atomic_load(&library_state) == UNOPENED;
    if (is_first && usable)
        library = found;
    if (is_first)
        atomic_store(&library_state, usable ? OPEN : MISSING);
    unlock_state();
    if (is_first && !usable)
        notice(LOG_WARN,
               "libunwind.so.8 is missing, so there are no call sites; install libunwind8");
    return atomic_load(&library_state) == OPEN;
}

bool unwind_prepare(void) {
    return config.stack_depth && open_library();
}

static uintptr_t word_at(uintptr_t address) {
    return stack_word((const void *)address, 0); // NOLINT(performance-no-int-to-ptr)
}

/* On aarch64 libunwind 1.6 gives the byte before a return address; instructions are aligned. */
static uintptr_t return_address(uintptr_t reported) {
#if defined(__aarch64__)
    return (reported + 3) & ~(uintptr_t)3;
#else
    return reported;
#endif
}

size_t unwind_addresses(const void *caller, uintptr_t addresses[SETTING_MAX_STACK_DEPTH]) {
    void *trace[OWN_FRAMES + SETTING_MAX_STACK_DEPTH];
    if (!unwind_prepare())
        return 0;
    int found = library.backtrace(trace, OWN_FRAMES + (int)config.stack_depth);
    uintptr_t innermost = stack_word(caller, sizeof(void *));
    int first = 0;
    while (first < found && return_address((uintptr_t)trace[first]) != innermost)
        first++;
    addresses[0] = innermost;
    size_t count = 1;
    for (int i = first + 1; i < found && count < config.stack_depth; i++)
        addresses[count++] = return_address((uintptr_t)trace[i]);
    return count;
}

typedef struct {
    unw_word_t ip, sp, fp;
    uintptr_t ip_slot, fp_slot; /* 0 if the value is not on the stack */
} frame;

static uintptr_t slot_of(unw_cursor_t *cursor, int reg) {
    unw_save_loc_t where;
    return !library.get_save_loc(cursor, reg, &where) && where.type == UNW_SLT_MEMORY ? where.u.addr
                                                                                      : 0;
}

static bool step(unw_cursor_t *cursor, frame *reached) {
    if (library.step(cursor) <= 0 || library.get_reg(cursor, UNW_REG_IP, &reached->ip) ||
        library.get_reg(cursor, UNW_REG_SP, &reached->sp))
        return false;
    reached->ip = return_address(reached->ip);
    if (library.get_reg(cursor, FRAME_POINTER, &reached->fp))
        reached->fp = 0;
    reached->fp_slot = slot_of(cursor, FRAME_POINTER);
#if defined(__x86_64__)
    reached->ip_slot = reached->sp - sizeof(void *);
#else
    reached->ip_slot = slot_of(cursor, UNW_AARCH64_X30);
#endif
    return true;
}

/* Such a frame may vary in size (alloca, over-alignment), leaving an old return address intact
 * where the last call had it. Its frame pointer says where the present one is. */
static bool uses_frame_pointer(const frame *inner, const frame *outer) {
    return inner->fp >= inner->sp && inner->fp <= outer->sp - 2 * sizeof(void *) &&
           inner->fp % sizeof(void *) == 0 && word_at(inner->fp + sizeof(void *)) == outer->ip;
}

typedef struct {
    uintptr_t base;
    stack_check *checks;
    size_t count;
} check_list;

static bool add_check(check_list *list, uintptr_t slot, uintptr_t value, bool is_relative) {
    if (!slot || slot < list->base || slot - list->base >= FARTHEST_SLOT || word_at(slot) != value)
        return false;
    list->checks[list->count++] = (stack_check){.value = is_relative ? value - list->base : value,
                                                .offset = (uint32_t)(slot - list->base),
                                                .relative = is_relative ? -1 : 0};
    return true;
}

size_t unwind_checks(const void *caller, const uintptr_t *addresses, size_t count,
                     stack_check checks[MOST_STACK_CHECKS]) {
    unw_context_t registers;
    unw_cursor_t cursor;
    check_list list = {.base = (uintptr_t)caller, .checks = checks};
    frame inner = {0};
    SAVE_REGISTERS(&registers);
    if (library.init_local(&cursor, &registers))
        return 0;
    while (inner.sp <= list.base)
        if (!step(&cursor, &inner))
            return 0;
    if (inner.ip != addresses[0] || !add_check(&list, inner.ip_slot, inner.ip, false))
        return 0;
    for (size_t i = 1; i < count; i++) {
        frame outer;
        if (!step(&cursor, &outer) || outer.ip != addresses[i] || outer.sp <= inner.sp ||
            outer.sp - inner.sp >= FARTHEST_SLOT ||
            (uses_frame_pointer(&inner, &outer) &&
             !add_check(&list, inner.fp_slot, inner.fp, true)) ||
            !add_check(&list, outer.ip_slot, outer.ip, false))
            return 0;
        inner = outer;
    }
    return list.count;
}
