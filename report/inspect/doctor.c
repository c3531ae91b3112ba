#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/command/command.h"
#include "report/command/locate.h"
#include "report/inspect/inspect.h"
#include "report/inspect/preloadable.h"
#include "report/inspect/probes.h"
#include "report/settings/settings.h"
#include "report/settings/span.h"

static const char usage[] =
    "usage: poolshim doctor [APP]\n"
    "Says whether the driver, memory pools, libunwind, libdw and CUPTI are usable, and whether\n"
    "APP can be preloaded. APP is not run. Exits with 1 if a line says FAIL.\n";

static void report_complaint(const char *line, void *data) {
    (void)data;
    finding(VERDICT_FAIL, "settings", "%s", line);
}

static verdict check_settings(void) {
    static settings config;
    if (settings_parse(&config, environ, report_complaint, NULL))
        return VERDICT_FAIL;
    if (config.mode == MODE_OFF)
        return finding(VERDICT_WARN, "settings", "POOLSHIM_MODE is off, so the shim does nothing");
    return finding(VERDICT_OK, "settings", "all valid");
}

int command_doctor(int argc, char **argv) {
    if (argc > 1 && is_help_option(argv[1])) {
        (void)fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    /* The program's own arguments may follow it, as they do for `poolshim run`. */
    bool has_dashes = argc > 1 && !strcmp(argv[1], "--");
    const char *program = argv[1 + has_dashes];
    if (program && *program == '-' && !has_dashes) {
        (void)fputs(usage, stderr);
        return EXIT_TROUBLE;
    }
    char *shim = locate_shim();
    verdict result = check_shim(shim);
    free(shim);
    result = worse(result, check_settings());
    result = worse(result, check_libraries());
    if (program)
        result = worse(result, check_program(program));
    return result == VERDICT_FAIL ? EXIT_FAILURE : EXIT_SUCCESS;
}
