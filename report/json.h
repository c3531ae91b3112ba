/* Writes a profile as the JSON that docs/reports.md describes, one site to a line. */
#ifndef POOLSHIM_JSON_H
#define POOLSHIM_JSON_H

#include "report/profile.h"
#include "report/writer.h"

void profile_write_json(writer *out, const profile *run);

/* The parts, for other documents. Each member begins with its comma. */
void put_text_member(writer *out, const char *name, const char *text);
void put_number_member(writer *out, const char *name, uint64_t number);
void put_field_members(writer *out, const field *fields, const void *record);

/* Opens an object. */
void put_name_members(writer *out, const site_name *name);

#endif
