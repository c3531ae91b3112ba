#include "report/json.h"

#include <inttypes.h>

static void put_key(writer *out, const char *name) {
    put(out, ",\"");
    put(out, name);
    put(out, "\":");
}

/* Many readers take no integer past INT64_MAX. */
static void put_integer(writer *out, uint64_t number) {
    put_number(out, number < INT64_MAX ? number : INT64_MAX);
}

void put_text_member(writer *out, const char *name, const char *text) {
    put_key(out, name);
    put_json_string(out, text);
}

void put_number_member(writer *out, const char *name, uint64_t number) {
    put_key(out, name);
    put_integer(out, number);
}

void put_field_members(writer *out, const field *fields, const void *record) {
    for (const field *each = fields; each->name; each++)
        put_number_member(out, each->name, field_of(record, each));
}

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

void put_name_members(writer *out, const site_name *name) {
    put(out, "{\"function\":");
    put_json_string(out, name->function);
    put_text_member(out, "file", name->file);
    put_number_member(out, "line", name->line);
    put_number_member(out, "offset", name->offset);
    put_text_member(out, "module", name->module);
    put_text_member(out, "via", unless_empty(name->via));
    put_text_member(out, "kind", kind_name(name->kind));
    put_text_member(out, "tag", unless_empty(name->tag));
    if (name->is_other)
        put(out, ",\"other\":true");
}

static void put_site(writer *out, const profile_site *site) {
    put_name_members(out, &site->name);
    put_number_member(out, "id", site->id);
    put_field_members(out, counter_fields, &site->counters);
    put_number_member(out, "estimated_saved_ns", site->saved_ns);
    put_number_member(out, "blamed_frame", site->blamed);
    put(out, ",\"stack\":[");
    for (uint32_t i = 0; i < site->depth; i++) {
        put(out, i ? "," : "");
        put_json_string(out, site->stack[i]);
    }
    put(out, "]}");
}

static void put_sites(writer *out, const char *name, site_list sites) {
    put_format(out, ",\n\"%s\":[", name);
    for (size_t i = 0; i < sites.count; i++) {
        put(out, i ? ",\n" : "\n");
        put_site(out, &sites.items[i]);
    }
    put(out, "]");
}

static void put_accounts(writer *out, const profile *run) {
    put(out, ",\n\"accounts\":[");
    for (size_t i = 0; i < run->account_count; i++) {
        const snapshot_account *account = &run->accounts[i];
        put_format(out, "%s\n{\"kind\":\"%s\",\"device\":%d", i ? "," : "",
                   kind_name(account->kind), account->device);
        put_text_member(out, "name", account->name);
        put_text_member(out, "backing", account->backing);
        put_text_member(out, "backing_reason", account->backing_reason);
        put_field_members(out, account_fields, account);
        put(out, "}");
    }
    put(out, "]");
}

static void put_timeline(writer *out, const profile *run) {
    put(out, ",\n\"timeline\":{");
    for (const field *column = point_fields; column->name; column++) {
        put_format(out, "%s\n\"%s\":[", column == point_fields ? "" : ",", column->name);
        for (size_t i = 0; i < run->point_count; i++) {
            put(out, i ? "," : "");
            put_integer(out, field_of(&run->points[i], column));
        }
        put(out, "]");
    }
    put(out, "}");
}

static void put_profile_members(writer *out, const profile *run) {
    put_format(out, "{\"format\":\"" PROFILE_FORMAT "\",\"version\":%d", PROFILE_VERSION);
    put_text_member(out, "poolshim", POOLSHIM_VERSION);
    put_text_member(out, "mode", run->mode);
    put_text_member(out, "command", run->command);
    put_text_member(out, "host", run->host);
    put_format(out, ",\"pid\":%" PRId64, run->pid);
    put_format(out, run->rank < 0 ? ",\"rank\":null" : ",\"rank\":%" PRId64, run->rank);
    put_number_member(out, "processes", run->process_count);
    put(out, run->is_final ? ",\"final\":true" : ",\"final\":false");
    put_number_member(out, "elapsed_ns", run->elapsed_ns);
    put_accounts(out, run);
    put_timeline(out, run);
}

void profile_write_json(writer *out, const profile *run) {
    put_profile_members(out, run);
    put_sites(out, "sites", run->sites);
    if (run->is_cross_checked) {
        put(out, ",\n\"cross_check\":{\"shim_calls\":");
        put_integer(out, run->shim_calls);
        put_number_member(out, "driver_calls", run->driver_calls);
        put_sites(out, "bypasses", run->bypasses);
        put(out, "}");
    }
    put(out, "}\n");
}
