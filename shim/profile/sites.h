/* A site is one distinct stack, kind and tag. Sites are never freed; past a limit, new ones are
 * counted together as "other". Under the state lock unless said otherwise. */
#ifndef POOLSHIM_SITES_H
#define POOLSHIM_SITES_H

#include "report/snapshot.h"

enum { MOST_SITES = 32768 };

typedef struct site {
    const struct tag *tag;
    uint32_t id;
    memory_kind kind;
    uint64_t peak_epoch; /* counters.bytes_at_peak is as of this peak; see ledger.c */
    snapshot_counters counters;
    struct stack *stack; /* NULL for "other" */
    struct site *next_at_hash;
} site;

/* The site of the calling thread, if its stack is known. `caller` is the hook's frame record. */
site *sites_match(const void *caller, memory_kind kind);

/* Unwinds, and learns the stack. Never NULL. Call it without the lock. */
site *sites_capture(const void *caller, memory_kind kind);

site *sites_by_id(uint32_t id);

/* Ids are below this. */
uint32_t sites_count(void);

/* The strings and frames are the site's own, and last. */
snapshot_site sites_describe(const site *counted);

#endif
