/* The POOLSHIM_* variables, parsed. One table defines them, for the shim and the command alike.
 * Parsing does no I/O, allocates nothing and ignores the locale. */
#ifndef POOLSHIM_SETTINGS_H
#define POOLSHIM_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "report/kind.h"
#include "report/notice.h"

#define SETTING_UNLIMITED UINT64_MAX

enum { SETTING_PATH_MAX = 4096, SETTING_MAX_STACK_DEPTH = 256, SETTING_MAX_DEVICES = 1024 };

typedef enum { MODE_CACHE, MODE_OBSERVE, MODE_OFF } shim_mode;
typedef enum { BACKING_AUTO, BACKING_MEMPOOL, BACKING_NATIVE } backing_choice;
typedef enum { FREE_SYNC, FREE_ORDERED } free_mode;
typedef enum { FILL_NONE, FILL_ZERO, FILL_POISON } fill_mode;
typedef enum { SORT_BYTES, SORT_CALLS, SORT_PEAK, SORT_LIVE, SORT_TIME } sort_order;
typedef enum { REPORT_STDERR, REPORT_OFF, REPORT_FILE } report_target;

/* Bytes, or a share of the card (for pinned memory, of the RAM that the process may use). */
typedef struct {
    enum { AMOUNT_AUTO, AMOUNT_BYTES, AMOUNT_SHARE } form;
    uint64_t value; /* bytes (or SETTING_UNLIMITED), or millionths */
} amount;

/* POOLSHIM_X for device memory, POOLSHIM_PINNED_X for pinned. */
typedef struct {
    bool enabled;               /* DEVICE_CACHE, PINNED_CACHE: on */
    amount max_cached;          /* auto */
    uint64_t max_bucket_blocks; /* unlimited */
    uint64_t min_size;          /* 0 */
    uint64_t max_size;          /* unlimited */
    amount max_waste;           /* auto, or a share of the request */
    amount max_total_waste;     /* auto */
    uint64_t idle_time_ns;      /* 10 s; may be unlimited */
    amount initial_size;        /* 0 */
    amount soft_limit;          /* unlimited */
    amount hard_limit;          /* unlimited */
} cache_settings;

typedef struct {
    shim_mode mode;
    backing_choice backing;
    free_mode free;
    fill_mode fill;
    uint64_t devices[SETTING_MAX_DEVICES / 64]; /* bit n: cache on device n; all by default */
    cache_settings cache[CACHED_KIND_COUNT];
    amount release_threshold; /* auto */
    uint64_t stack_depth;     /* 64; 0 turns call sites off */
    uint64_t top_sites;       /* 10 */
    sort_order sort;
    log_level log;
    report_target report;
    uint64_t report_interval_ns; /* 0: at exit only */
    bool cupti;
    char report_path[SETTING_PATH_MAX];
    char json_path[SETTING_PATH_MAX]; /* empty for none */
    char trace_path[SETTING_PATH_MAX];
} settings;

typedef void settings_complaint(const char *line, void *data);

/* Fills `config` from "NAME=value" strings; a NULL environment gives the defaults. A bad value
 * keeps its default and is reported in one line. Returns the number of complaints. */
unsigned settings_parse(settings *config, char *const *environment, settings_complaint *complain,
                        void *data);

static inline bool settings_cache_device(const settings *config, int device) {
    unsigned bit = (unsigned)device % SETTING_MAX_DEVICES;
    return config->cache[KIND_DEVICE].enabled && (config->devices[bit / 64] >> bit % 64 & 1);
}

static inline uint64_t amount_bytes(amount given, uint64_t capacity, uint64_t automatic) {
    if (given.form == AMOUNT_SHARE)
        return capacity / 1000000 * given.value + capacity % 1000000 * given.value / 1000000;
    return given.form == AMOUNT_AUTO ? automatic : given.value;
}

#endif
