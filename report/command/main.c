#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/command/command.h"
#include "report/inspect/inspect.h"
#include "report/tune/tune.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"run", command_run, "run a program with the shim preloaded"},
    {"report", command_report, "show or merge JSON reports as text, CSV, folded stacks or HTML"},
    {"diff", command_diff, "compare two JSON reports by call site"},
    {"tune", command_tune, "replay a trace and recommend settings"},
    {"config", command_config, "print the effective settings"},
    {"doctor", command_doctor, "check this machine, and whether a program can be preloaded"},
};

static int print_usage(FILE *stream, int status) {
    (void)fputs("usage: poolshim COMMAND [arguments]\n"
                "Caches a CUDA program's allocations, and reports where they come from.\n\n",
                stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(stream, "  %-8s%s\n", commands[i].name, commands[i].purpose);
    (void)fputs(
        "\npoolshim COMMAND --help describes a command; poolshim --version gives the version.\n",
        stream);
    return status;
}

static int run_command(int argc, char **argv) {
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
    give_up("unknown command '%.80s'; see poolshim --help", argv[0]);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2)
        return print_usage(stderr, EXIT_TROUBLE);
    if (strcmp(argv[1], "--version") == 0)
        return puts("poolshim " POOLSHIM_VERSION) < 0;
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return print_usage(stdout, EXIT_SUCCESS);
    return run_command(argc - 1, argv + 1);
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        give_up("cannot write the standard output: %s", strerror(errno));
    return status;
}
