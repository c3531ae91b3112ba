/* The one background thread: it gives idle memory back and writes the periodic reports. */
#ifndef POOLSHIM_HOUSEKEEPER_H
#define POOLSHIM_HOUSEKEEPER_H

#include <stdbool.h>

/* Called before the first counted allocation; later calls do nothing. */
void housekeeper_start(void);

bool housekeeper_has_started(void);

/* After this it makes no further driver call. */
void housekeeper_stop(void);

#endif
