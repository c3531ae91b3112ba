/* The subcommands, and what they share. argv[0] is the subcommand's name. */
#ifndef POOLSHIM_COMMAND_H
#define POOLSHIM_COMMAND_H

#include "report/rows.h"

/* 1 is left for "a check failed", so that a CI job can tell the two apart. */
enum { EXIT_TROUBLE = 2 };

int command_run(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);

/* Prints one line and exits with EXIT_TROUBLE. */
#define give_up(...) (notice(LOG_ERROR, __VA_ARGS__), exit_in_trouble())
__attribute__((noreturn)) void exit_in_trouble(void);

/* Gives up if memory ran out. */
void *must(void *allocated);
void must_succeed(bool had_memory);

/* For getopt_long's '?' and ':'. */
__attribute__((noreturn)) void reject_option(int answer, char **argv);

/* The value's index in `choices`; gives up if it is none of them. */
size_t parse_choice(const char *option, const char *value, const char *const *choices,
                    size_t count);
sort_order parse_metric(const char *option, const char *value);

/* Reads the value as POOLSHIM_`setting_name` is read, into `config`; gives up if it is bad. */
void parse_as_setting(settings *config, const char *setting_name, const char *option,
                      const char *value);

/* Gives up if the output was not all written. */
void finish_output(writer *out, const char *name);

#endif
