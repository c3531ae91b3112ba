/* A finished search, on stdout. `chosen` holds each kind's recommended trial, or NULL. */
#ifndef POOLSHIM_TUNE_PRESENT_H
#define POOLSHIM_TUNE_PRESENT_H

#include "report/tune/search.h"

void present_text(const tuning *search, const trial *const chosen[CACHED_KIND_COUNT]);
void present_csv(const tuning *search, const trial *const chosen[CACHED_KIND_COUNT]);

/* On stderr: why no trial of this kind is within the budget. */
void present_shortfall(const tuning *search, memory_kind kind);

#endif
