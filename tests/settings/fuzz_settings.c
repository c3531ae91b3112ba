/* The input is an environment, an entry to a line. Whatever it holds, each complaint is one line,
 * and the effective settings, printed and parsed again, are valid and the same. */
#include "report/settings/show.h"
#include "tests/settings/fuzz.h"

enum { MOST_ENTRIES = 128 };

static void check_complaint(const char *line, void *count) {
    ++*(unsigned *)count;
    REQUIRE(span_equals((span){line, strlen(SETTING_PREFIX)}, span_of(SETTING_PREFIX)));
    for (; *line; line++)
        REQUIRE((unsigned char)*line >= ' ');
}

static void check_round_trip(const settings *config) {
    static settings again;
    char *environment[SETTING_COUNT + 1] = {0};
    for (size_t i = 0; i < SETTING_COUNT; i++)
        REQUIRE(asprintf(&environment[i], SETTING_PREFIX "%s='%s'", setting_table[i].name,
                         setting_show(config, &setting_table[i]).text) > 0);
    REQUIRE(!settings_parse(&again, environment, NULL, NULL));
    const char *before = (const char *)config, *after = (const char *)&again;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const setting *row = &setting_table[i];
        REQUIRE(!strcmp(setting_show(config, row).text, setting_show(&again, row).text));
        if (row->type->form == VALUE_AMOUNT || row->type->form == VALUE_PERCENT)
            REQUIRE(((const amount *)(before + row->offset))->value ==
                    ((const amount *)(after + row->offset))->value);
        if (row->type->form == VALUE_SIZE || row->type->form == VALUE_DURATION)
            REQUIRE(!memcmp(before + row->offset, after + row->offset, sizeof(uint64_t)));
        free(environment[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static settings config;
    char *environment[MOST_ENTRIES + 1] = {0};
    unsigned entries = 0, complaints = 0;
    for (span rest = {(const char *)data, size}; rest.length && entries < MOST_ENTRIES;) {
        span line = span_cut(&rest, '\n');
        environment[entries++] = strndup(line.start, line.length);
    }
    unsigned returned = settings_parse(&config, environment, check_complaint, &complaints);
    REQUIRE(returned == complaints);
    check_round_trip(&config);
    while (entries)
        free(environment[--entries]);
    return 0;
}
