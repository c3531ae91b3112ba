/* The objects behind handles. A destroyed handle is recognised, where the real driver may crash. */
#include <search.h>

#include "tests/sim/driver.h"

static void *object_tree;
static object *object_list;

int compare_ranges(const void *left, const void *right) {
    const range *a = left, *b = right;
    if (a->start < b->start)
        return b->start - a->start < a->size ? 0 : -1;
    return a->start - b->start < b->size ? 0 : 1;
}

void *find_range(void *const *tree, uint64_t address) {
    void **node = tfind(&(range){address, 1}, tree, compare_ranges);
    return node ? *node : NULL;
}

static void count_object(object_type type, int change) {
    tally.streams += (uint64_t)(type == STREAM ? change : 0);
    tally.events += (uint64_t)(type == EVENT ? change : 0);
    tally.pools += (uint64_t)(type == POOL ? change : 0);
}

void *object_create(object_type type, size_t size, CUcontext context) {
    object *created = allocate(size);
    *created = (object){.span = {(uintptr_t)created, 1},
                        .type = type,
                        .context = context,
                        .device = context ? context->device : 0,
                        .next = object_list,
                        .link = &object_list};
    if (object_list)
        object_list->link = &created->next;
    object_list = created;
    require(tsearch(created, &object_tree, compare_ranges), "tsearch");
    count_object(type, 1);
    return created;
}

CUresult object_charge(object *owner, uint64_t bytes) {
    if (!device_charge(owner->device, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    owner->charge += bytes;
    return CUDA_SUCCESS;
}

CUresult object_check(const void *handle, object_type type) {
    const object *found = find_range(&object_tree, (uintptr_t)handle);
    if (found && found->type == type)
        return CUDA_SUCCESS;
    tally.stale_handles += handle != NULL;
    return CUDA_ERROR_INVALID_HANDLE;
}

static void discard(object *ended) {
    if (ended->finish)
        ended->finish(ended);
    device_refund(ended->device, ended->charge);
    count_object(ended->type, -1);
    tdelete(ended, &object_tree, compare_ranges);
    *ended->link = ended->next;
    if (ended->next)
        ended->next->link = ended->link;
    free(ended);
}

CUresult object_destroy(void *handle, object_type type) {
    TRY(object_check(handle, type));
    discard(handle);
    return CUDA_SUCCESS;
}

static object *first_of(CUcontext context) {
    object *found = object_list;
    while (found && found->context != context)
        found = found->next;
    return found;
}

void objects_end_with(CUcontext context) {
    for (object *ended; (ended = first_of(context));)
        discard(ended);
}
