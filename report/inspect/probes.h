/* Tries the libraries that the shim opens at run time. Each is tried in a child process, so that
 * one that crashes or hangs is a finding like any other. */
#ifndef POOLSHIM_INSPECT_PROBES_H
#define POOLSHIM_INSPECT_PROBES_H

#include "report/inspect/finding.h"

verdict check_libraries(void);

#endif
