#include "report/settings/table.h"

#define CHOICE(accepted, words) \
    { VALUE_CHOICE, .accepts = (accepted), .choices = (words) }

static const value_type modes =
    CHOICE("cache, observe or off", "cache," SETTING_ON_WORDS "|observe|" SETTING_OFF_WORDS);
static const value_type backings = CHOICE("auto, mempool or native", "auto|mempool|native");
static const value_type frees = CHOICE("sync or ordered", "sync|ordered");
/* "0" could mean either of the first two. */
static const value_type fills =
    CHOICE("none, zero or poison", "none,off,false,no|zero,zeros|poison");
static const value_type sorts =
    CHOICE("bytes, calls, peak, live or time", "bytes|calls|peak|live|time");
static const value_type levels =
    CHOICE("off, error, warn, info or debug", SETTING_OFF_WORDS "|error|warn,warning|info|debug");

static const value_type on_off = {VALUE_SWITCH, .accepts = "on or off",
                                  .choices = SETTING_OFF_WORDS "|" SETTING_ON_WORDS};
static const value_type ordinals = {VALUE_DEVICES,
                                    .accepts = "all, none or CUDA ordinals such as 0,2-3"};
static const value_type count = {VALUE_COUNT, .accepts = "a whole number or unlimited",
                                 .allows_unlimited = true};
static const value_type depth = {VALUE_COUNT, .accepts = "a whole number from 0 to 256",
                                 .most = SETTING_MAX_STACK_DEPTH, .allows_off = true};
static const value_type size = {VALUE_SIZE, .accepts = "a size such as 64K"};
static const value_type size_cap = {VALUE_SIZE, .accepts = "a size such as 1.5G or unlimited",
                                    .allows_unlimited = true};
static const value_type reserve = {
    VALUE_AMOUNT, .accepts = "a size such as 1.5G or a share such as 20%", .allows_off = true};
static const value_type limit = {VALUE_AMOUNT,
                                 .accepts = "a size such as 1.5G, a share such as 20% or unlimited",
                                 .allows_unlimited = true};
static const value_type budget = {
    VALUE_AMOUNT, .accepts = "auto, a size such as 1.5G, a share such as 20% or unlimited",
    .allows_auto = true, .allows_unlimited = true};
static const value_type waste = {VALUE_PERCENT, .accepts = "auto or a percentage from 0% to 10000%",
                                 .most = UINT64_C(10000) * SHARE_PERCENT, .allows_auto = true};
static const value_type delay = {VALUE_DURATION, .accepts = "a time such as 500ms or unlimited",
                                 .allows_unlimited = true};
static const value_type period = {VALUE_DURATION, .accepts = "a time such as 30s or off",
                                  .allows_off = true};
static const value_type path = {VALUE_PATH, .accepts = "a path or off"};
static const value_type destination = {VALUE_REPORT, .accepts = "stderr, off or a path"};

#define ROW(name, field, type, default_text, meaning) \
    { name, offsetof(settings, field), &(type), default_text, meaning }

#define TWINS(name, field, type, default_text, device_meaning, pinned_meaning) \
    ROW(name, cache[KIND_DEVICE].field, type, default_text, device_meaning),   \
        ROW("PINNED_" name, cache[KIND_PINNED].field, type, default_text, pinned_meaning)

const setting setting_table[] = {
    ROW("MODE", mode, modes, "cache", "Cache, only report what a cache would save, or do nothing"),
    ROW("BACKING", backing, backings, "auto",
        "Where device blocks come from: a cudaMemPool or cuMemAlloc"),
    ROW("FREE", free, frees, "sync", "Whether a free blocks the host until the device is idle"),
    ROW("FILL", fill, fills, "none", "Fill each block with 0x00 or 0xFF before handing it out"),
    ROW("DEVICE_CACHE", cache[KIND_DEVICE].enabled, on_off, "on", "Cache device memory"),
    ROW("PINNED_CACHE", cache[KIND_PINNED].enabled, on_off, "on", "Cache pinned host memory"),
    ROW("DEVICES", devices, ordinals, "all", "The devices whose memory is cached"),
    TWINS("MAX_CACHED", max_cached, budget, "auto", "Most idle bytes on each device",
          "Most idle pinned bytes"),
    TWINS("MAX_BLOCKS_PER_BUCKET", max_bucket_blocks, count, "unlimited",
          "Most idle device blocks of one size", "Most idle pinned blocks of one size"),
    TWINS("MIN_SIZE", min_size, size, "0", "Smallest device request that is cached",
          "Smallest pinned request that is cached"),
    TWINS("MAX_SIZE", max_size, size_cap, "unlimited", "Largest device request that is cached",
          "Largest pinned request that is cached"),
    TWINS("MAX_WASTE", max_waste, waste, "auto", "How far a device block may exceed its request",
          "How far a pinned block may exceed its request"),
    TWINS("MAX_TOTAL_WASTE", max_total_waste, budget, "auto",
          "Most waste in all the live blocks of a device", "Most waste in all live pinned blocks"),
    TWINS("IDLE_TIME", idle_time_ns, delay, "10s", "How long an idle device block is kept",
          "How long an idle pinned block is kept"),
    TWINS("INITIAL_SIZE", initial_size, reserve, "0",
          "Reserved in the cudaMemPool at first use, and kept",
          "Pinned at first use, as a reserve from which misses are cut"),
    TWINS("SOFT_LIMIT", soft_limit, limit, "unlimited",
          "Warn once when a device's live bytes pass this",
          "Warn once when live pinned bytes pass this"),
    TWINS("HARD_LIMIT", hard_limit, limit, "unlimited",
          "Fail requests that take a device's live bytes past this",
          "Fail requests that take live pinned bytes past this"),
    ROW("RELEASE_THRESHOLD", release_threshold, budget, "auto",
        "Bytes that the cudaMemPool may keep reserved"),
    ROW("STACK_DEPTH", stack_depth, depth, "64",
        "Frames kept for each call site; 0 turns sites off"),
    ROW("TOP_SITES", top_sites, count, "10", "Call sites shown in the text report"),
    ROW("SORT", sort, sorts, "bytes", "Order of the call sites in the text report"),
    ROW("LOG", log, levels, "warn", "Which one-line messages are printed on stderr"),
    ROW("REPORT", report, destination, "stderr", "Where the text report goes"),
    ROW("REPORT_INTERVAL", report_interval_ns, period, "off", "Also write the reports this often"),
    ROW("JSON", json_path, path, "off", "File for the full report, as JSON"),
    ROW("TRACE", trace_path, path, "off", "File for every allocation and free, as CSV"),
    ROW("CUPTI", cupti, on_off, "off", "Take tags from NVTX ranges and cross-check the counts"),
};

const setting *setting_named(span name) {
    for (const setting *row = setting_table; row < setting_table + SETTING_COUNT; row++)
        if (strlen(row->name) == name.length && !memcmp(row->name, name.start, name.length))
            return row;
    return NULL;
}
