#include <stdio.h>
#include <stdlib.h>

#include "report/command/command.h"
#include "report/inspect/finding.h"
#include "report/inspect/inspect.h"
#include "report/settings/show.h"

static const char usage[] =
    "usage: poolshim config\n"
    "Prints each POOLSHIM_* setting's effective value, default and meaning.\n"
    "Exits with 1 if a value is bad or a name is unknown.\n";

static void print_setting(const char *prefix, const char *name, const char *value,
                          const char *default_text, const char *meaning) {
    printf("%s%-*s  ", prefix, 37 - (int)strlen(prefix), name);
    print_as_text(value);
    int padding = strlen(value) < 9 ? 9 - (int)strlen(value) : 0;
    printf("%*s  %-9s  %s\n", padding, "", default_text, meaning);
}

int command_config(int argc, char **argv) {
    if (argc > 1) {
        bool wants_help = is_help_option(argv[1]);
        (void)fputs(usage, wants_help ? stdout : stderr);
        return wants_help ? EXIT_SUCCESS : EXIT_TROUBLE;
    }
    static settings config;
    bool is_valid = settings_from_environment(&config);
    print_setting("", "SETTING", "VALUE", "DEFAULT", "MEANING");
    for (const setting *row = setting_table; row < setting_table + SETTING_COUNT; row++)
        print_setting(SETTING_PREFIX, row->name, setting_show(&config, row).text, row->default_text,
                      row->meaning);
    return is_valid ? EXIT_SUCCESS : EXIT_FAILURE;
}
