/* Who this process is, and which job it belongs to. */
#ifndef POOLSHIM_PROCESS_H
#define POOLSHIM_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NO_RANK = -1, HOST_NAME_SIZE = 256 };

/* From Open MPI, PMIx, PMI, torchrun or Slurm; NO_RANK outside a launcher. */
int process_rank(void);

void process_host(char host[HOST_NAME_SIZE]);

/* The arguments joined by spaces, cut to fit. */
void process_command(char *command, size_t size);

uint64_t wall_clock_ns(void);

/* The loader and libdw each have allocations whose failure ends the process, so they are entered
 * only while this holds. */
bool process_has_spare_memory(void);

/* The wall-clock start of the oldest in the unbroken line of ancestors that were given `variable`,
 * and with `with_launcher` of the one above them too. UINT64_MAX if there is none. */
uint64_t process_ancestors_start_ns(const char *variable, bool with_launcher);

#endif
