#include "report/command/pairing.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    report_row **items;
    size_t count;
} group;

static int compare_groups(const site_name *a, const site_name *b) {
    int order = strcmp(a->function, b->function);
    order = order ? order : strcmp(basename(a->file), basename(b->file));
    order = order ? order : strcmp(a->via, b->via);
    order = order ? order : strcmp(a->tag, b->tag);
    return order ? order : (int)a->kind - (int)b->kind;
}

static int compare_lines(const site_name *a, const site_name *b) {
    uint64_t left = a->line ? a->line : a->offset, right = b->line ? b->line : b->offset;
    return (left > right) - (left < right);
}

static int compare_rows(const void *left, const void *right) {
    const site_name *a = &(*(report_row *const *)left)->name,
                    *b = &(*(report_row *const *)right)->name;
    int order = compare_groups(a, b);
    order = order ? order : compare_lines(a, b);
    return order ? order : strcmp(a->file, b->file);
}

static group take_group(group *rest, const site_name *like) {
    group taken = {rest->items, 0};
    while (taken.count < rest->count && compare_groups(&taken.items[taken.count]->name, like) == 0)
        taken.count++;
    *rest = (group){rest->items + taken.count, rest->count - taken.count};
    return taken;
}

static report_row *take_row(group *rest) {
    if (!rest->count)
        return NULL;
    rest->count--;
    return *rest->items++;
}

/* Leaves the rows that found no partner in their groups. */
static row_pair *pair_by_line(group *before, group *after, row_pair *pairs) {
    group old = *before, new = *after;
    before->count = after->count = 0;
    while (old.count || new.count) {
        int order = !new.count   ? -1
                    : !old.count ? 1
                                 : compare_lines(&old.items[0]->name, &new.items[0]->name);
        if (order == 0)
            *pairs++ = (row_pair){take_row(&old), take_row(&new)};
        else if (order < 0)
            before->items[before->count++] = take_row(&old);
        else
            after->items[after->count++] = take_row(&new);
    }
    return pairs;
}

static bool asks_alike(const report_row *a, const report_row *b) {
    return a->counters.calls == b->counters.calls && a->counters.bytes == b->counters.bytes;
}

/* An added call pushes the lines below it down. If the rest is unchanged, that is found exactly. */
static bool is_within(group fewer, group more) {
    size_t found = 0;
    for (size_t i = 0; i < more.count && found < fewer.count; i++)
        found += asks_alike(fewer.items[found], more.items[i]);
    return found == fewer.count;
}

static row_pair *pair_group(group before, group after, row_pair *pairs) {
    bool only_added = is_within(before, after), only_removed = is_within(after, before);
    if (before.count != after.count && !only_added && !only_removed)
        pairs = pair_by_line(&before, &after, pairs);
    while (before.count || after.count) {
        bool differ = before.count && after.count && !asks_alike(before.items[0], after.items[0]);
        report_row *old = differ && only_added ? NULL : take_row(&before);
        report_row *new = differ &&only_removed ? NULL : take_row(&after);
        *pairs++ = (row_pair){old, new};
    }
    return pairs;
}

size_t pair_rows(row_list *before, row_list *after, row_pair *pairs) {
    qsort(before->items, before->count, sizeof *before->items, compare_rows);
    qsort(after->items, after->count, sizeof *after->items, compare_rows);
    group old = {before->items, before->count}, new = {after->items, after->count};
    row_pair *end = pairs;
    while (old.count || new.count) {
        bool old_is_first = !new.count || (old.count && compare_rows(old.items, new.items) < 0);
        const site_name *like = &(old_is_first ? old : new).items[0]->name;
        group old_group = take_group(&old, like);
        end = pair_group(old_group, take_group(&new, like), end);
    }
    return (size_t)(end - pairs);
}
