/* A snapshot with names in place of addresses: the one model that every format is written from.
 * It describes one process, or several merged.
 *
 * Unlike a snapshot's, a site's live_bytes and live_blocks here mean "never freed", and so include
 * what was reclaimed with a context. */
#ifndef POOLSHIM_PROFILE_H
#define POOLSHIM_PROFILE_H

#include "report/snapshot.h"
#include "report/store.h"

#define PROFILE_FORMAT "poolshim-report"
#define OTHER_SITES_NAME "(other)"

enum { PROFILE_VERSION = 1 };

/* Who is blamed. The texts are interned in their profile, and empty where unknown. */
typedef struct {
    const char *function; /* "module+0x1a2b" where there is no symbol */
    const char *file, *module;
    const char *via; /* the library call beneath this line */
    const char *tag;
    uint64_t line;
    uint64_t offset; /* into the function, where it has a symbol and no line */
    memory_kind kind;
    bool is_other;
} site_name;

typedef struct {
    site_name name;
    uint64_t id;
    const char *const *stack; /* innermost first, inlined calls included */
    uint32_t depth, blamed;   /* `blamed` indexes the stack */
    snapshot_counters counters;
    uint64_t saved_ns; /* an estimate */
} profile_site;

typedef struct {
    profile_site *items;
    size_t count;
} site_list;

typedef struct {
    dictionary texts; /* its arena holds the arrays too */
    const char *mode, *command, *host;
    int64_t pid, rank; /* of a single process */
    uint64_t process_count, elapsed_ns;
    bool is_final;
    snapshot_account *accounts;
    size_t account_count;
    site_list sites;
    snapshot_point *points;
    size_t point_count;
    bool is_cross_checked;
    uint64_t shim_calls, driver_calls;
    site_list bypasses;
} profile;

/* A uint64_t in a struct, by its name in files. Each table ends with a NULL name. */
typedef struct {
    const char *name;
    size_t offset;
    enum { COMBINE_SUM, COMBINE_LEAST, COMBINE_MOST } combine;
} field;

extern const field counter_fields[], account_fields[], point_fields[];

static inline uint64_t *field_in(void *record, const field *which) {
    return (uint64_t *)(void *)((char *)record + which->offset);
}

static inline uint64_t field_of(const void *record, const field *which) {
    return *(const uint64_t *)(const void *)((const char *)record + which->offset);
}

static inline uint64_t saturating_sum(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

void fields_combine(const field *fields, void *total, const void *part);

/* Points the name's texts, which may be NULL, at `owner`'s copies. False if memory ran out. */
bool site_name_intern(site_name *name, profile *owner);

/* The sum of one account field over the devices. */
uint64_t profile_total(const profile *run, memory_kind kind, size_t account_offset);

bool profile_is_observed(const profile *run);

void profile_release(profile *run);

#endif
