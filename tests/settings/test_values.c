/* The settings parser: spellings, faults, suggestions and contradictions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "report/settings/show.h"

#define EACH(item, array)                            \
    for (const __typeof__(*(array)) *item = (array); \
         item < (array) + sizeof(array) / sizeof *(array); item++)

static settings config;
static char complaint[512];

static void keep_complaint(const char *line, void *data) {
    (void)data;
    (void)snprintf(complaint, sizeof complaint, "%s", line);
}

static unsigned parse(const char *first, const char *second) {
    char *environment[] = {"PATH=/bin", (char *)first, (char *)second, NULL};
    *complaint = '\0';
    memset(&config, 0xA5, sizeof config);
    return settings_parse(&config, environment, keep_complaint, NULL);
}

static unsigned parse_one(const char *name, const char *value) {
    static char entry[2 * SETTING_PATH_MAX];
    (void)snprintf(entry, sizeof entry, "POOLSHIM_%s=%s", name, value);
    return parse(entry, NULL);
}

static const char *shown(const char *name) {
    static setting_text text;
    text = setting_show(&config, setting_named(span_of(name)));
    return text.text;
}

static void assert_complaint_has(const char *part) {
    if (!strstr(complaint, part))
        fail_msg("\"%s\" is not in \"%s\"", part, complaint);
}

static void spellings_are_normalised(void **state) {
    (void)state;
    static const struct {
        const char *name, *normal, *spellings;
    } cases[] = {
        {"MAX_CACHED", "1.5GiB",
         "1.5G|1.5GiB|1.5 gb|1536M|1572864k|1610612736|1610612736 bytes| 1.5g \r|\t+1.50Gi|"
         "\"1.5G\"|'1.5G'|1.5\xC2\xA0G|1.5000000000000000000000000G|001.5G"},
        {"MAX_CACHED", "20%", "20%|20 %|20.0%|20\xE2\x80\xAF%"},
        {"MAX_CACHED", "0.25%", ".25%"},
        {"MAX_CACHED", "auto", "AUTO|| |\r|\"\""},
        {"MAX_CACHED", "unlimited", "Unlimited|inf|18446744073709551615"},
        {"MAX_CACHED", "0", "0|0G|0.0M"},
        {"MIN_SIZE", "107374182", "0.1G"},
        {"PINNED_MAX_SIZE", "1025MiB", "1025m"},
        {"MAX_WASTE", "12%", "12%|12.9%"},
        {"PINNED_MAX_WASTE", "300%", "300%"},
        {"MAX_WASTE", "0%", "0|0%"},
        {"IDLE_TIME", "500ms", "500ms|500 MS|0.5|.5s|500000us|500000\xC2\xB5s|500000000ns"},
        {"IDLE_TIME", "5400s", "1.5h|90m|90 min|5400"},
        {"IDLE_TIME", "unlimited", "never|inf"},
        {"REPORT_INTERVAL", "off", "0|0s|never|false"},
        {"CUPTI", "on", "on|true|yes|1|ON|True| Yes\r"},
        {"PINNED_CACHE", "off", "off|false|no|0|OFF"},
        {"MODE", "off", "Off|0"},
        {"MODE", "observe", "OBSERVE"},
        {"LOG", "warn", "warning"},
        {"DEVICES", "0,2-4,1023", "0,2-4,1023|1023, 4,0 ,2 - 3|0,0,2,3,4,1023,"},
        {"DEVICES", "all", "ALL|0-1023"},
        {"DEVICES", "none", "None"},
        {"STACK_DEPTH", "0", "0|off"},
        {"STACK_DEPTH", "256", "256"},
        {"TOP_SITES", "unlimited", "all"},
        {"REPORT", "stderr", "STDERR|1|on"},
        {"REPORT", "off", "off|0|none"},
        {"REPORT", "Out Dir/%p.TXT", "Out Dir/%p.TXT| Out Dir/%p.TXT\r"},
        {"JSON", "./1", "./1"},
        {"TRACE", "off", "no|"},
    };
    EACH(c, cases) {
        for (span rest = span_of(c->spellings); rest.length;) {
            span spelling = span_cut(&rest, '|');
            char value[64];
            (void)snprintf(value, sizeof value, "%.*s", (int)spelling.length, spelling.start);
            if (parse_one(c->name, value))
                fail_msg("%s", complaint);
            assert_string_equal(shown(c->name), c->normal);
        }
    }
}

static void values_reach_their_fields(void **state) {
    (void)state;
    parse("POOLSHIM_MAX_CACHED=1.5G", "POOLSHIM_PINNED_MAX_CACHED=20%");
    assert_int_equal(amount_bytes(config.cache[KIND_DEVICE].max_cached, 1000, 0), 1610612736);
    assert_int_equal(amount_bytes(config.cache[KIND_PINNED].max_cached, 1000, 0), 200);
    parse("POOLSHIM_IDLE_TIME=1.5ms", "POOLSHIM_DEVICES=1,64");
    assert_int_equal(config.cache[KIND_DEVICE].idle_time_ns, 1500000);
    for (int device = 0; device < 100; device++)
        assert_int_equal(settings_cache_device(&config, device), device == 1 || device == 64);
    parse("POOLSHIM_FILL=poison", "POOLSHIM_REPORT=a");
    assert_int_equal(config.fill, FILL_POISON);
    assert_int_equal(config.report, REPORT_FILE);
    assert_string_equal(config.report_path, "a");
}

static void faults_are_named_and_the_default_kept(void **state) {
    (void)state;
    static const struct {
        const char *name, *value, *fault;
    } cases[] = {
        {"MAX_CACHED", "-1G", "is negative"},
        {"MAX_CACHED", "-5%", "is negative"},
        {"MAX_CACHED", "1,500", "is ambiguous"},
        {"MAX_CACHED", "1,5G", "is ambiguous"},
        {"MAX_CACHED", "1.500", "is ambiguous"},
        {"MAX_CACHED", "0.2", "is ambiguous"},
        {"MAX_CACHED", "18446744073709551616", "is too large"},
        {"MAX_CACHED", "16384P", "is too large"},
        {"MAX_CACHED", "100.1%", "is more than 100%"},
        {"MAX_CACHED", "1 500", "is not understood"},
        {"MAX_CACHED", "1,G", "is not understood"},
        {"MAX_CACHED", "1GG", "is not understood"},
        {"MAX_CACHED", "0x10", "is not understood"},
        {"MAX_CACHED", "1e9", "is not understood"},
        {"MAX_CACHED", "G", "is not understood"},
        {"MAX_CACHED", "%", "is not understood"},
        {"MAX_CACHED", "none", "is not understood"},
        {"MIN_SIZE", "10%", "is not understood"},
        {"INITIAL_SIZE", "unlimited", "is not understood"},
        {"HARD_LIMIT", "auto", "is not understood"},
        {"MAX_WASTE", "25", "is ambiguous"},
        {"MAX_WASTE", "10001%", "is too large"},
        {"IDLE_TIME", "5G", "is not understood"},
        {"IDLE_TIME", "999999999999d", "is too large"},
        {"STACK_DEPTH", "257", "is too large"},
        {"TOP_SITES", "2.5", "is not a whole number"},
        {"DEVICES", "3-1", "runs backwards"},
        {"DEVICES", "-1", "is negative"},
        {"DEVICES", "1024", "is too large"},
        {"DEVICES", "0,,1", "is not understood"},
        {"DEVICES", "0,1-", "is not understood"},
        {"FILL", "0", "is not understood"},
        {"MODE", "cach", "is not understood"},
        {"CUPTI", "2", "is not understood"},
        {"JSON", "1", "is not a file name"},
        {"REPORT", "stdout", "is not a file name"},
    };
    EACH(c, cases) {
        const setting *row = setting_named(span_of(c->name));
        assert_int_equal(parse_one(c->name, c->value), 1);
        assert_complaint_has(c->name);
        assert_complaint_has(c->value);
        assert_complaint_has(c->fault);
        assert_complaint_has(row->type->accepts);
        assert_string_equal(shown(c->name), row->default_text);
    }
}

static void complaints_stay_one_short_line(void **state) {
    (void)state;
    char path[SETTING_PATH_MAX + 1] = {0};
    memset(path, 'x', SETTING_PATH_MAX);
    assert_int_equal(parse_one("JSON", path), 1);
    assert_complaint_has("x...\" is too long; it accepts a path");
    assert_int_equal(parse_one("JSON", path + 1), 0);
    parse_one("MODE", "a\n\033[2J\xC2\x9Bz");
    assert_complaint_has("\"a??[2J??z\"");
}

static void defaults_are_in_normal_form(void **state) {
    (void)state;
    memset(&config, 0xA5, sizeof config);
    assert_int_equal(settings_parse(&config, NULL, NULL, NULL), 0);
    EACH(row, setting_table) {
        assert_null(setting_apply(&config, row, span_of(row->default_text)));
        assert_string_equal(shown(row->name), row->default_text);
        for (const setting *other = setting_table; other < row; other++)
            assert_int_not_equal(other->offset, row->offset);
    }
}

static void misspelt_names_get_a_suggestion(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"POOLSHIM_MAX_CACHE=1", "POOLSHIM_MAX_CACHED?"},
        {"POOLSHIM_MAXCACHED=1", "POOLSHIM_MAX_CACHED?"},
        {"POOLSHIM_MAX_CACHED_PINNED=1", "POOLSHIM_PINNED_MAX_CACHED?"},
        {"POOLSHIM_LOG_LEVEL=1", "POOLSHIM_LOG?"},
        {"POOLSHIM_TRACE_FILE=1", "POOLSHIM_TRACE?"},
        {"POOLSHIM_DEVICE=1", "POOLSHIM_DEVICES?"},
        {"POOLSHIM_mode=off", "POOLSHIM_MODE?"},
        {"poolshim_mode=off", "POOLSHIM_MODE?"},
        {"POOLSHIM_XYZZY=1", "poolshim config"},
        {"POOLSHIM_=1", "poolshim config"},
    };
    EACH(c, cases) {
        assert_int_equal(parse((*c)[0], NULL), 1);
        assert_complaint_has((*c)[1]);
        assert_int_equal(config.mode, MODE_CACHE);
    }
    assert_int_equal(parse("poolshim_folder=/opt", "POOLSHIM=/opt/libpoolshim.so"), 0);
    assert_int_equal(parse("POOLSHIM_XYZZY=", "POOLSHIM_MODE"), 0);
}

static void every_swap_of_two_letters_is_forgiven(void **state) {
    (void)state;
    EACH(row, setting_table) {
        for (size_t i = 1; row->name[i]; i++) {
            span_excerpt name = span_show(span_of(row->name));
            name.text[i - 1] = row->name[i];
            name.text[i] = row->name[i - 1];
            assert_ptr_equal(setting_resembling(span_of(name.text)), row);
        }
    }
}

static void contradictions_name_both_and_drop_the_first(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"MIN_SIZE", "2M", "MAX_SIZE", "1MiB"},
        {"PINNED_MIN_SIZE", "2M", "PINNED_MAX_SIZE", "1MiB"},
        {"SOFT_LIMIT", "2G", "HARD_LIMIT", "1GiB"},
        {"PINNED_SOFT_LIMIT", "20%", "PINNED_HARD_LIMIT", "10%"},
        {"INITIAL_SIZE", "2G", "HARD_LIMIT", "1GiB"},
        {"TRACE", "out", "JSON", "out"},
        {"REPORT", "out", "JSON", "out"},
        {"REPORT", "out", "TRACE", "out"},
    };
    EACH(c, cases) {
        char first[64], second[64];
        (void)snprintf(first, sizeof first, "POOLSHIM_%s=%s", (*c)[0], (*c)[1]);
        (void)snprintf(second, sizeof second, "POOLSHIM_%s=%s", (*c)[2], (*c)[3]);
        assert_int_equal(parse(first, second), 1);
        assert_complaint_has((*c)[0]);
        assert_complaint_has((*c)[2]);
        assert_string_equal(shown((*c)[0]), setting_named(span_of((*c)[0]))->default_text);
        assert_string_equal(shown((*c)[2]), (*c)[3]);
    }
    assert_int_equal(parse("POOLSHIM_MIN_SIZE=1M", "POOLSHIM_MAX_SIZE=1M"), 0);
    assert_int_equal(parse("POOLSHIM_SOFT_LIMIT=1G", "POOLSHIM_HARD_LIMIT=50%"), 0);
}

static void the_first_of_two_entries_counts(void **state) {
    (void)state;
    assert_int_equal(parse("POOLSHIM_MODE=observe", "POOLSHIM_MODE=off"), 0);
    assert_int_equal(config.mode, MODE_OBSERVE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_are_normalised),
        cmocka_unit_test(values_reach_their_fields),
        cmocka_unit_test(faults_are_named_and_the_default_kept),
        cmocka_unit_test(complaints_stay_one_short_line),
        cmocka_unit_test(defaults_are_in_normal_form),
        cmocka_unit_test(misspelt_names_get_a_suggestion),
        cmocka_unit_test(every_swap_of_two_letters_is_forgiven),
        cmocka_unit_test(contradictions_name_both_and_drop_the_first),
        cmocka_unit_test(the_first_of_two_entries_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
