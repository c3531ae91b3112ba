/* The pool's registry serves as the table of live pointers: a record's `site` is the slot and
 * its `size` the lane. */
#include "report/tune/script.h"

#include <stdlib.h>

#include "pool/registry.h"

static const char out_of_memory[] = "out of memory";

static int device_of(const trace_event *event) {
    return event->kind == KIND_PINNED || event->device < 0 ? 0 : event->device;
}

static void emit(replay_script *script, const trace_event *event, step_action action, unsigned lane,
                 uint32_t slot) {
    bool has_lane = action != STEP_FLUSH;
    replay_step step = {
        .time_ns = event->time_ns,
        .size = event->size,
        .capacity = event->capacity,
        .slot = slot,
        .lane = (uint16_t)lane,
        .device = (uint16_t)(has_lane ? script->lanes[lane].device : device_of(event)),
        .action = (uint8_t)action,
        .kind = (uint8_t)(has_lane ? script->lanes[lane].kind : event->kind),
        .bypasses = event->outcome == OUTCOME_BYPASS,
    };
    script->emit(&step, script->data);
}

/* SCRIPT_MAX_LANES if all are taken. */
static unsigned lane_for(replay_script *script, const trace_event *event) {
    unsigned vacant = script->lane_count;
    for (unsigned i = 0; i < script->lane_count; i++) {
        const struct script_lane *lane = &script->lanes[i];
        if (!lane->is_open)
            vacant = i;
        else if (lane->context == event->context && lane->kind == event->kind &&
                 lane->flags == event->flags && lane->device == device_of(event))
            return i;
    }
    if (vacant == SCRIPT_MAX_LANES)
        return vacant;
    script->lane_count += vacant == script->lane_count;
    script->lanes[vacant] =
        (struct script_lane){true, event->kind, event->flags, device_of(event), event->context};
    return vacant;
}

/* There is always room to take back every slot, so a free cannot fail. */
static bool take_slot(replay_script *script, uint32_t *slot) {
    if (script->spare_count) {
        *slot = script->spare_slots[--script->spare_count];
        return true;
    }
    if (script->slot_count == script->slot_room) {
        uint32_t room = 2 * script->slot_room + 1024;
        uint32_t *grown = room > script->slot_room
                              ? reallocarray(script->spare_slots, room, sizeof *grown)
                              : NULL;
        if (!grown)
            return false;
        script->spare_slots = grown;
        script->slot_room = room;
    }
    *slot = script->slot_count++;
    return true;
}

static void drop_record(replay_script *script, pool_block *record) {
    script->spare_slots[script->spare_count++] = record->site;
    registry_unlink(&script->live, record);
    registry_recycle(&script->live, record);
}

static bool add_free(replay_script *script, const trace_event *event) {
    pool_block *record = pool_find(&script->live, event->pointer);
    if (!record)
        return false;
    emit(script, event, STEP_FREE, (unsigned)record->size, record->site);
    drop_record(script, record);
    return true;
}

static const char *add_allocation(replay_script *script, const trace_event *event) {
    script->repeated_pointers += add_free(script, event);
    unsigned lane = lane_for(script, event);
    if (lane == SCRIPT_MAX_LANES)
        return "more than 1024 caches (contexts, kinds and flags) are in use at once";
    uint32_t slot = 0;
    pool_block *record =
        take_slot(script, &slot) ? registry_add(&script->live, event->pointer) : NULL;
    if (!record)
        return out_of_memory;
    record->site = slot;
    record->size = lane;
    script_totals *totals = &script->totals[event->kind];
    totals->calls++;
    totals->recorded_hits += event->outcome == OUTCOME_HIT;
    totals->has_outcomes |= event->outcome != OUTCOME_NONE;
    emit(script, event, STEP_ALLOCATE, lane, slot);
    return NULL;
}

static void drop_if_ended(pool_block *record, void *data) {
    replay_script *script = data;
    if (!script->lanes[record->size].is_open)
        drop_record(script, record);
}

static void end_context(replay_script *script, const trace_event *event) {
    bool ended_any = false;
    for (unsigned i = 0; i < script->lane_count; i++) {
        if (script->lanes[i].is_open && script->lanes[i].context == event->context) {
            emit(script, event, STEP_END_LANE, i, 0);
            script->lanes[i].is_open = false;
            ended_any = true;
        }
    }
    if (ended_any)
        pool_each(&script->live, drop_if_ended, script);
}

const char *script_add(replay_script *script, const trace_event *event) {
    if (event->action == TRACE_END_CONTEXT)
        end_context(script, event);
    else if ((unsigned)event->kind >= CACHED_KIND_COUNT)
        return NULL;
    else if (event->action == TRACE_FLUSH)
        emit(script, event, STEP_FLUSH, 0, 0);
    /* RMM logs requests for no bytes, with a null pointer. */
    else if (event->action == TRACE_ALLOCATE && event->pointer)
        return add_allocation(script, event);
    else if (event->action == TRACE_FREE && event->pointer)
        script->unmatched_frees += !add_free(script, event);
    return NULL;
}

void script_finish(replay_script *script) {
    pool_registry_clear(&script->live);
    free(script->spare_slots);
    script->spare_slots = NULL;
}
