/* Blocks opened through the bridge. Like real IPC mappings, they end with their context. */
#ifndef POOLSHIM_IMPORTS_H
#define POOLSHIM_IMPORTS_H

#include <stdbool.h>

bool imports_belong_to(unsigned long long context_id);

void imports_close(unsigned long long context_id);

#endif
