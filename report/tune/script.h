/* Does once, for all replays, the work that does not depend on the settings. A trace's pointers
 * are not a replay's addresses, so each live block gets a slot number, which is reused after its
 * free. Each (context, kind, flags) gets a lane number, which is reused after its context ends. */
#ifndef POOLSHIM_TUNE_SCRIPT_H
#define POOLSHIM_TUNE_SCRIPT_H

#include "pool/pool.h"
#include "report/trace/event.h"

enum { SCRIPT_MAX_LANES = 1024 };

typedef enum { STEP_ALLOCATE, STEP_FREE, STEP_FLUSH, STEP_END_LANE } step_action;

typedef struct {
    uint64_t time_ns, size;
    uint64_t capacity; /* 0 if the trace does not say */
    uint32_t slot;
    uint16_t lane;
    uint16_t device; /* 0 for pinned memory */
    uint8_t action, kind;
    bool bypasses;
} replay_step;

typedef struct {
    uint64_t calls;
    uint64_t recorded_hits;
    bool has_outcomes; /* an RMM log has none */
} script_totals;

/* Set `emit` and `data`, and zero the rest. */
typedef struct {
    void (*emit)(const replay_step *step, void *data);
    void *data;
    script_totals totals[CACHED_KIND_COUNT];
    uint64_t unmatched_frees;   /* of no live pointer; skipped */
    uint64_t repeated_pointers; /* allocated while live; taken as freed first */
    pool_registry live;         /* by the trace's pointer */
    uint32_t *spare_slots, spare_count, slot_count, slot_room;
    unsigned lane_count;
    struct script_lane {
        bool is_open;
        memory_kind kind;
        uint32_t flags;
        int device;
        uint64_t context;
    } lanes[SCRIPT_MAX_LANES];
} replay_script;

/* Emits the event's steps. Returns NULL, or why it cannot. */
const char *script_add(replay_script *script, const trace_event *event);

/* Frees its memory and keeps its counts. */
void script_finish(replay_script *script);

#endif
