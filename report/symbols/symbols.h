/* Names for return addresses, remembered from one report to the next.
 *
 * A report first announces every address that it may ask about. A module's file is opened only
 * when one of its addresses is asked about, and all of them then get their symbols in one pass.
 * Lines are read for the user's modules alone. Memory follows the distinct addresses, which the
 * shim bounds, and no file stays open between reports. */
#ifndef POOLSHIM_SYMBOLS_H
#define POOLSHIM_SYMBOLS_H

#include "report/snapshot.h"
#include "report/store.h"
#include "report/symbols/roles.h"

typedef struct {
    const char *function; /* "module+0x1a2b" where there is no symbol */
    const char *file;     /* empty where there is no line */
    const char *label;    /* the frame as a stack shows it */
    uint64_t line, offset;
    frame_role role;
    bool has_symbol;
} named_frame;

/* What one return address stands for: the calls inlined there, innermost first, then their host. */
typedef struct {
    const named_frame *frames;
    uint32_t count;
    bool is_runtime_entry, is_forwarder; /* judged from the code, where there is no symbol */
} named_address;

/* Starts zeroed. */
typedef struct {
    dictionary modules, addresses, texts;
    dictionary modules_by_pointer; /* for one report */
} symbolizer;

bool symbols_announce(symbolizer *names, snapshot_frame frame);

/* Opens no file. */
frame_role symbols_module_role(symbolizer *names, const snapshot_module *module);

/* For an announced frame. NULL if memory ran out. */
const named_address *symbols_name(symbolizer *names, snapshot_frame frame);

void symbols_end_report(symbolizer *names);

void symbols_release(symbolizer *names);

#endif
