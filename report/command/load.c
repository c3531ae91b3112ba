#include "report/command/load.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "report/command/command.h"

/* An object, and where it is for messages. Faults are noted in the file, and reading goes on. */
typedef struct {
    document *file;
    profile *run;
    const json_object *object;
    const char *list; /* NULL at the top level */
    size_t index;
} place;

static void fault(const place *at, const char *name, const char *problem) {
    if (at->list)
        document_fault(at->file, "is damaged: %s[%zu]%s%s %s", at->list, at->index,
                       *name ? "." : "", name, problem);
    else
        document_fault(at->file, "is damaged: %s %s", name, problem);
}

/* NULL if it is absent or null. */
static json_object *member(const place *at, const char *name) {
    json_object *value = NULL;
    return json_object_object_get_ex(at->object, name, &value) ? value : NULL;
}

static json_object *member_of_type(const place *at, const char *name, json_type type,
                                   const char *problem) {
    json_object *value = member(at, name);
    if (!value || json_object_is_type(value, type))
        return value;
    fault(at, name, problem);
    return NULL;
}

static size_t length_of(const json_object *list) {
    return list ? json_object_array_length(list) : 0;
}

static const char *as_text(json_object *value) {
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

/* Tools that hold numbers as doubles write 1000 back as 1000.0 or 1e3. */
static bool is_whole(const json_object *value, int64_t *number) {
    if (json_object_is_type(value, json_type_int)) {
        *number = json_object_get_int64(value);
        return true;
    }
    double real =
        json_object_is_type(value, json_type_double) ? json_object_get_double(value) : 0.5;
    *number = real > -9e18 && real < 9e18 ? (int64_t)real : 0;
    return (double)*number == real;
}

static int64_t as_number(const place *at, const char *name, const json_object *value,
                         int64_t least) {
    int64_t number = least;
    if (!value || (is_whole(value, &number) && number >= least))
        return number;
    fault(at, name,
          least < 0 ? "is not a whole number of -1 or more"
                    : "is not a whole, non-negative number");
    return least;
}

static uint64_t count_at(const place *at, const char *name) {
    return (uint64_t)as_number(at, name, member(at, name), 0);
}

static int index_at(const place *at, const char *name) {
    int64_t number = as_number(at, name, member(at, name), -1);
    if (number > INT_MAX)
        fault(at, name, "is too large");
    return (int)number;
}

static const char *text_at(const place *at, const char *name, const char *otherwise) {
    json_object *value = member_of_type(at, name, json_type_string, "is not text");
    return value ? as_text(value) : otherwise;
}

static bool switch_at(const place *at, const char *name, bool otherwise) {
    const json_object *value = member_of_type(at, name, json_type_boolean, "is not true or false");
    return value ? json_object_get_boolean(value) : otherwise;
}

static const json_object *list_at(const place *at, const char *name) {
    return member_of_type(at, name, json_type_array, "is not a list");
}

static place object_at(const place *at, const char *name) {
    return (place){at->file, at->run,
                   member_of_type(at, name, json_type_object, "is not an object"), NULL, 0};
}

static place item_at(const place *at, const char *list, size_t index) {
    place item = {at->file, at->run, json_object_array_get_idx(member(at, list), index), list,
                  index};
    if (!json_object_is_type(item.object, json_type_object))
        fault(&item, "", "is not an object");
    return item;
}

static memory_kind kind_at(const place *at) {
    const char *name = text_at(at, "kind", "");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(name, kind_name((memory_kind)kind)) == 0)
            return (memory_kind)kind;
    fault(at, "kind", "is not device, pinned, async, managed or virtual");
    return KIND_DEVICE;
}

static void load_fields(const place *at, const field *fields, void *record) {
    for (const field *each = fields; each->name; each++)
        *field_in(record, each) = count_at(at, each->name);
}

static void *take(const place *at, size_t count, size_t size) {
    return must(arena_take(&at->run->texts.memory, count, size));
}

static void load_stack(const place *at, profile_site *site) {
    const json_object *frames = list_at(at, "stack");
    site->depth = (uint32_t)length_of(frames);
    const char **stack = take(at, site->depth, sizeof *stack);
    for (uint32_t i = 0; i < site->depth; i++)
        if (!(stack[i] = as_text(json_object_array_get_idx(frames, i))))
            fault(at, "stack", "holds something that is not text");
    site->stack = stack;
    uint64_t blamed = count_at(at, "blamed_frame");
    site->blamed = blamed < site->depth ? (uint32_t)blamed : 0;
}

static void load_site(const place *at, profile_site *site) {
    static const char *const required[] = {"function", "kind",       "calls", "hits",
                                           "bytes",    "live_bytes", "stack"};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!member(at, required[i]))
            fault(at, required[i], "is missing");
    site->name = (site_name){
        .function = text_at(at, "function", ""),
        .file = text_at(at, "file", ""),
        .module = text_at(at, "module", ""),
        .via = text_at(at, "via", ""),
        .tag = text_at(at, "tag", ""),
        .line = count_at(at, "line"),
        .offset = count_at(at, "offset"),
        .kind = kind_at(at),
        .is_other = switch_at(at, "other", false),
    };
    must_succeed(site_name_intern(&site->name, at->run));
    site->id = count_at(at, "id");
    site->saved_ns = count_at(at, "estimated_saved_ns");
    load_fields(at, counter_fields, &site->counters);
    load_stack(at, site);
}

static bool is_sound(const place *at) {
    return !at->file->cause[0];
}

static site_list load_sites(const place *at, const char *list) {
    size_t count = length_of(list_at(at, list));
    site_list sites = {take(at, count, sizeof *sites.items), count};
    for (size_t i = 0; i < count && is_sound(at); i++) {
        place item = item_at(at, list, i);
        load_site(&item, &sites.items[i]);
    }
    return sites;
}

static void load_accounts(const place *top, profile *run) {
    run->account_count = length_of(list_at(top, "accounts"));
    run->accounts = take(top, run->account_count, sizeof *run->accounts);
    for (size_t i = 0; i < run->account_count && is_sound(top); i++) {
        place at = item_at(top, "accounts", i);
        snapshot_account *account = &run->accounts[i];
        account->kind = kind_at(&at);
        account->device = index_at(&at, "device");
        (void)snprintf(account->name, sizeof account->name, "%s", text_at(&at, "name", ""));
        account->backing = text_at(&at, "backing", "none");
        account->backing_reason = text_at(&at, "backing_reason", NULL);
        load_fields(&at, account_fields, account);
    }
}

static void load_timeline(const place *top, profile *run) {
    place at = object_at(top, "timeline");
    run->point_count = length_of(list_at(&at, "time_ns"));
    run->points = take(top, run->point_count, sizeof *run->points);
    for (const field *column = point_fields; column->name; column++) {
        const json_object *values = list_at(&at, column->name);
        if (length_of(values) != run->point_count)
            fault(&at, column->name, "is not as long as the timeline's time_ns");
        for (size_t i = 0; i < run->point_count && is_sound(top); i++)
            *field_in(&run->points[i], column) =
                (uint64_t)as_number(&at, column->name, json_object_array_get_idx(values, i), 0);
    }
    for (size_t i = 1; i < run->point_count; i++)
        if (run->points[i].time_ns < run->points[i - 1].time_ns)
            fault(&at, "time_ns", "runs backwards");
}

static void load_cross_check(const place *top, profile *run) {
    place at = object_at(top, "cross_check");
    run->is_cross_checked = at.object;
    run->shim_calls = count_at(&at, "shim_calls");
    run->driver_calls = count_at(&at, "driver_calls");
    run->bypasses = load_sites(&at, "bypasses");
}

static void load_process(const place *top, profile *run) {
    run->mode = text_at(top, "mode", "cache");
    run->command = text_at(top, "command", "");
    run->host = text_at(top, "host", "");
    run->pid = (int64_t)count_at(top, "pid");
    run->rank = index_at(top, "rank");
    run->process_count = count_at(top, "processes");
    run->process_count += !run->process_count;
    run->elapsed_ns = count_at(top, "elapsed_ns");
    run->is_final = switch_at(top, "final", true);
}

static bool check_version(const place *top) {
    json_object *format = member(top, "format");
    bool is_ours = as_text(format) && strcmp(as_text(format), PROFILE_FORMAT) == 0;
    int64_t version = 0;
    if (format && !is_ours)
        return document_fault(top->file,
                              "is not a poolshim report: its format is not " PROFILE_FORMAT);
    if (!is_whole(member(top, "version"), &version) || version < 1)
        return document_fault(top->file, "is not a poolshim report: it has no version number");
    bool has_sites = member(top, "sites");
    if (version > PROFILE_VERSION && (is_ours || has_sites))
        return document_fault(
            top->file,
            "has version %" PRId64
            ", which is newer than the version %d that this poolshim reads; upgrade poolshim",
            version, PROFILE_VERSION);
    return has_sites || document_fault(top->file, "is not a poolshim report: it has no sites");
}

bool profile_load(profile *run, document *file, const char *path) {
    *run = (profile){0};
    if (!document_read(file, path))
        return false;
    place top = {.file = file, .run = run, .object = file->root};
    if (!check_version(&top))
        return false;
    load_process(&top, run);
    load_accounts(&top, run);
    run->sites = load_sites(&top, "sites");
    load_timeline(&top, run);
    load_cross_check(&top, run);
    return is_sound(&top);
}
