/* The subcommands that examine the user's set-up and change nothing. */
#ifndef POOLSHIM_INSPECT_H
#define POOLSHIM_INSPECT_H

/* Each setting's effective value, default and meaning. Fails if the environment has a bad one. */
int command_config(int argc, char **argv);

/* Whether the shim can work on this machine, and in a given program. */
int command_doctor(int argc, char **argv);

#endif
