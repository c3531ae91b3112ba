#include "report/describe.h"

#include <unistd.h>

#include "report/process.h"
#include "report/symbols/blame.h"

enum { COMMAND_SIZE = 1024 };

typedef struct {
    profile *run;
    symbolizer *names;
    bool with_stacks;
} describer;

static const char *kept(profile *run, const char *text) {
    const char *copy = dictionary_intern(&run->texts, text);
    return copy ? copy : "";
}

static void describe_process(profile *run, const snapshot *taken) {
    *run = (profile){
        .mode = taken->mode,
        .pid = getpid(),
        .rank = process_rank(),
        .process_count = 1,
        .elapsed_ns = taken->elapsed_ns,
        .is_final = taken->is_final,
        .accounts = (snapshot_account *)taken->accounts,
        .account_count = taken->account_count,
        .points = (snapshot_point *)taken->points,
        .point_count = taken->point_count,
        .is_cross_checked = taken->cross_check.ran,
        .shim_calls = taken->cross_check.shim_calls,
        .driver_calls = taken->cross_check.driver_calls,
    };
    char text[COMMAND_SIZE];
    process_command(text, sizeof text);
    run->command = kept(run, text);
    process_host(text);
    run->host = kept(run, text);
}

static bool announce(symbolizer *names, const snapshot_site *sites, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < sites[i].frame_count; j++)
            if (!symbols_announce(names, sites[i].frames[j]))
                return false;
    return true;
}

static bool name_stack(describer *with, const snapshot_site *given, verdict blamed,
                       profile_site *site) {
    arena *memory = &with->run->texts.memory;
    size_t depth = 0;
    for (uint32_t i = 0; i < given->frame_count; i++) {
        const named_address *named = symbols_name(with->names, given->frames[i]);
        if (!named)
            return false;
        if (i == blamed.address)
            site->blamed = (uint32_t)depth + blamed.inlined;
        depth += named->count;
    }
    const char **stack = arena_take(memory, depth, sizeof *stack);
    for (uint32_t i = 0; stack && i < given->frame_count; i++) {
        const named_address *named = symbols_name(with->names, given->frames[i]);
        for (uint32_t j = 0; named && j < named->count; j++)
            stack[site->depth++] = named->frames[j].label;
    }
    site->stack = stack;
    return stack;
}

static bool name_site(describer *with, const snapshot_site *given, profile_site *site) {
    verdict blamed = {0};
    if (!blame_stack(with->names, given->frames, given->frame_count, &blamed))
        return false;
    const snapshot_module *module = given->frames[blamed.address].module;
    site->name.function = blamed.frame->function;
    site->name.file = blamed.frame->file;
    site->name.line = blamed.frame->line;
    site->name.offset = blamed.frame->offset;
    site->name.module = module ? module->path : NULL;
    site->name.via = blamed.via;
    return !with->with_stacks || name_stack(with, given, blamed, site);
}

static bool describe_site(describer *with, const snapshot_site *given, profile_site *site) {
    *site = (profile_site){
        .name = {.function = given->is_other ? OTHER_SITES_NAME : "(no stack)",
                 .tag = given->tag,
                 .kind = given->kind,
                 .is_other = given->is_other},
        .id = given->id,
        .counters = given->counters,
    };
    site->counters.live_bytes += given->counters.reclaimed_bytes;
    site->counters.live_blocks += given->counters.reclaimed_blocks;
    if (site->counters.min_size > site->counters.max_size)
        site->counters.min_size = 0;
    bool has_stack = given->frame_count && !given->is_other;
    return (!has_stack || name_site(with, given, site)) && site_name_intern(&site->name, with->run);
}

static bool describe_sites(describer *with, const snapshot_site *given, size_t count,
                           site_list *out) {
    profile_site *sites = arena_take(&with->run->texts.memory, count, sizeof *sites);
    for (size_t i = 0; i < count; i++)
        if (!sites || !describe_site(with, &given[i], &sites[i]))
            return false;
    *out = (site_list){sites, count};
    return true;
}

/* A site that never paid full price borrows the price of one of its kind that did: the one whose
 * blocks are nearest in size, since the price grows with the size. */
typedef struct {
    double ns[64], calls[64]; /* by the logarithm of the mean size */
} price_list;

static int size_rank(const snapshot_counters *counters) {
    return 63 - __builtin_clzll(counters->bytes / (counters->calls ? counters->calls : 1) | 1);
}

static double price_near(const price_list *prices, int rank) {
    for (int distance = 0; distance < 64; distance++)
        for (int at = rank - distance; at <= rank + distance; at += distance ? 2 * distance : 1)
            if (at >= 0 && at < 64 && prices->calls[at] > 0)
                return prices->ns[at] / prices->calls[at];
    return 0;
}

static void estimate_savings(site_list sites) {
    price_list prices[KIND_COUNT] = {0};
    for (profile_site *site = sites.items; site < sites.items + sites.count; site++) {
        price_list *list = &prices[site->name.kind];
        list->ns[size_rank(&site->counters)] += (double)site->counters.full_price_ns;
        list->calls[size_rank(&site->counters)] += (double)site->counters.full_price_calls;
    }
    for (profile_site *site = sites.items; site < sites.items + sites.count; site++) {
        const snapshot_counters *own = &site->counters;
        double price = own->full_price_calls
                           ? (double)own->full_price_ns / (double)own->full_price_calls
                           : price_near(&prices[site->name.kind], size_rank(own));
        double saved = price * (double)own->hits;
        site->saved_ns = saved < 9e18 ? (uint64_t)saved : INT64_MAX;
    }
}

bool describe_snapshot(profile *run, const snapshot *taken, symbolizer *names, bool with_stacks) {
    const snapshot_cross_check *check = &taken->cross_check;
    describer with = {run, names, with_stacks};
    describe_process(run, taken);
    bool complete = announce(names, taken->sites, taken->site_count) &&
                    announce(names, check->bypasses, check->bypass_count) &&
                    describe_sites(&with, check->bypasses, check->bypass_count, &run->bypasses) &&
                    describe_sites(&with, taken->sites, taken->site_count, &run->sites);
    symbols_end_report(names);
    if (run->sites.count)
        estimate_savings(run->sites);
    return complete;
}
