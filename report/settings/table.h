/* The one table of settings. Parsing, defaults, messages, `poolshim config` and the check of the
 * manual all read it, so a new setting is a field in `settings` and a row here. */
#ifndef POOLSHIM_SETTINGS_TABLE_H
#define POOLSHIM_SETTINGS_TABLE_H

#include "report/settings/settings.h"
#include "report/settings/span.h"

#define SETTING_PREFIX "POOLSHIM_"
#define SETTING_ON_WORDS "on,true,yes,1,y,enable,enabled"
#define SETTING_OFF_WORDS "off,false,no,0,n,disable,disabled,none"

#define NS_PER_SECOND UINT64_C(1000000000)

enum { SHARE_PERCENT = 10000, SHARE_WHOLE = 100 * SHARE_PERCENT };

typedef enum {
    VALUE_CHOICE,   /* an enum */
    VALUE_SWITCH,   /* bool */
    VALUE_COUNT,    /* uint64_t */
    VALUE_SIZE,     /* uint64_t */
    VALUE_DURATION, /* uint64_t */
    VALUE_AMOUNT,   /* amount */
    VALUE_PERCENT,  /* amount: a whole percentage, which may exceed 100 */
    VALUE_DEVICES,
    VALUE_PATH,
    VALUE_REPORT, /* `report` and `report_path` */
} value_form;

typedef struct {
    value_form form;
    const char *accepts; /* for people */
    const char *choices; /* "a,synonym|b", in the enum's order */
    uint64_t most;       /* 0 for no limit */
    bool allows_auto, allows_unlimited;
    bool allows_off; /* which is 0 */
} value_type;

typedef struct {
    const char *name; /* without the prefix */
    size_t offset;    /* in `settings` */
    const value_type *type;
    const char *default_text;
    const char *meaning;
} setting;

enum { SETTING_COUNT = 37 };

extern const setting setting_table[SETTING_COUNT];

/* By exact name, without the prefix. NULL if there is none. */
const setting *setting_named(span name);

/* The setting that a misspelt name most resembles, or NULL. */
const setting *setting_resembling(span name);

/* Sets one field and returns NULL, or leaves it and returns the fault, such as "is negative". */
const char *setting_apply(settings *config, const setting *row, span text);

static inline const void *setting_field(const settings *config, const setting *row) {
    return (const char *)config + row->offset;
}

#endif
