/* Open stream captures. A wait for a whole context invalidates one, whatever its mode or thread.
 * So while any is open the shim leaves allocation to the driver, and a capture does not begin until
 * the waits that started before it are under way or over. Under the state lock. */
#ifndef POOLSHIM_CAPTURE_H
#define POOLSHIM_CAPTURE_H

#include "shim/intercept/driver.h"

extern unsigned open_captures;

/* Threads between deciding that no capture is open and finishing their context-wide calls. */
extern unsigned context_wide_calls;

/* Counts the caller in, unless a capture is open. These two take the lock themselves. */
bool capture_exclude(void);
void capture_readmit(void);

void capture_abandon(CUcontext ended);

/* Until the end of the scope, no capture notices this thread's calls, context-wide ones apart. */
#define UNSEEN_BY_CAPTURES                                                                     \
    __attribute__((cleanup(capture_restore_mode), unused)) CUstreamCaptureMode previous_mode = \
        capture_relax()

CUstreamCaptureMode capture_relax(void);
void capture_restore_mode(CUstreamCaptureMode *previous);

#endif
