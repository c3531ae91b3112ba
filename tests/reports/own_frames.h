/* Snapshot frames for addresses in the test's own process. */
#ifndef POOLSHIM_TESTS_OWN_FRAMES_H
#define POOLSHIM_TESTS_OWN_FRAMES_H

#include "report/snapshot.h"

/* The module is recorded without a build id. */
snapshot_frame frame_of(const void *address);

#endif
