/* Turns a snapshot into the reports that the settings ask for, inside the host process.
 * Callers serialise these calls. None of them needs CUDA, raises a signal or touches stdout. */
#ifndef POOLSHIM_PUBLISH_H
#define POOLSHIM_PUBLISH_H

#include "report/settings/settings.h"
#include "report/snapshot.h"

typedef enum {
    PUBLISH_AT_EXIT,
    PUBLISH_ON_REQUEST,
    PUBLISH_PERIODIC, /* replaces the files atomically */
} publish_occasion;

/* Opens the libraries that give names, for a report written after the loader has shut down. */
void publish_prepare(const settings *config);

void publish_report(const snapshot *taken, const settings *config, publish_occasion occasion);

/* Prints the failed request and the top holders on stderr. */
void publish_out_of_memory(const snapshot *taken, memory_kind kind, int device, uint64_t request,
                           uint32_t site_id);

#endif
