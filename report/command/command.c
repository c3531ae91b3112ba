#include "report/command/command.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "report/settings/table.h"

void exit_in_trouble(void) {
    exit(EXIT_TROUBLE);
}

void must_succeed(bool had_memory) {
    if (!had_memory)
        give_up("out of memory");
}

void *must(void *allocated) {
    must_succeed(allocated);
    return allocated;
}

void reject_option(int answer, char **argv) {
    char letter[] = {'-', (char)optopt, '\0'};
    if (answer == ':')
        give_up("%s needs a value", argv[optind - 1]);
    give_up("unknown option %s; see poolshim %s --help", optopt ? letter : argv[optind - 1],
            argv[0]);
}

size_t parse_choice(const char *option, const char *value, const char *const *choices,
                    size_t count) {
    char accepted[256] = "";
    for (size_t i = 0, length = 0; i < count; i++, length = strlen(accepted)) {
        if (strcasecmp(value, choices[i]) == 0)
            return i;
        (void)snprintf(accepted + length, sizeof accepted - length, "%s%s", i ? ", " : "",
                       choices[i]);
    }
    give_up("%s: '%.80s' is not one of %s", option, value, accepted);
}

sort_order parse_metric(const char *option, const char *value) {
    const char *names[METRIC_COUNT];
    for (int i = 0; i < METRIC_COUNT; i++)
        names[i] = metric_name((sort_order)i);
    return (sort_order)parse_choice(option, value, names, METRIC_COUNT);
}

void parse_as_setting(settings *config, const char *setting_name, const char *option,
                      const char *value) {
    const setting *row = setting_named(span_of(setting_name));
    span text = span_trim(span_of(value));
    const char *fault = text.length ? setting_apply(config, row, text) : "is empty";
    if (fault)
        give_up("%s: '%.80s' %s; it accepts %s", option, value, fault, row->type->accepts);
}

void finish_output(writer *out, const char *name) {
    if (writer_finish(out))
        return;
    if (errno == EPIPE) /* the reader has seen enough */
        exit_in_trouble();
    give_up("cannot write %.600s: %s", name, strerror(errno));
}
