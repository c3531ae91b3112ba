/* A book holds the budget and the totals of one kind of memory on one device; pinned memory has a
 * single book. A shelf is a cache within a book. Books are never freed. All under the state lock,
 * unless a function says otherwise. */
#ifndef POOLSHIM_BOOK_H
#define POOLSHIM_BOOK_H

#include "pool/pool.h"
#include "report/snapshot.h"

enum { NO_DEVICE = -1 };

typedef struct book book;

typedef struct {
    book *book;
    struct context *context; /* NULL for memory that outlives contexts */
    unsigned flags;
    pool_cache *shadow; /* in observe mode, the cache that there would have been */
    pool_cache cache;
} shelf;

struct book {
    pool_account account;
    snapshot_account totals;
    /* The limits apply to `charged` in the payer: a device's book also pays for its async and
     * virtual memory. Requests still in the driver are charged in advance. */
    book *payer;
    uint64_t charged, soft_limit, hard_limit;
    bool has_limits;
    uint64_t initial_size, persistent_bytes;
    pool_account shadow;
    shelf *contextless;
    book *next;
};

extern book *books;

/* Finds or makes the book. Call it without the lock. NULL if the host is out of memory. */
book *book_open(memory_kind kind, int device);

/* NULL if the host is out of memory. */
shelf *shelf_create(book *owner, struct context *context, unsigned flags);

void shelf_destroy(shelf *emptied);

static inline shelf *shelf_of(const pool_block *block) {
    return (shelf *)((char *)block->cache - offsetof(shelf, cache));
}

static inline memory_kind kind_of(const pool_block *block) {
    return shelf_of(block)->book->totals.kind;
}

#endif
