/* A JSON file, parsed within fixed limits. Threads may each hold one. */
#ifndef POOLSHIM_DOCUMENT_H
#define POOLSHIM_DOCUMENT_H

#include <json-c/json.h>
#include <stdbool.h>

enum {
    DOCUMENT_MAX_MIB = 256,
    DOCUMENT_MAX_MEMORY_MIB = 2048,
    DOCUMENT_MAX_DEPTH = 32,
    CAUSE_SIZE = 400
};

/* Starts zeroed. */
typedef struct {
    json_object *root;
    char cause[CAUSE_SIZE]; /* the first fault, as the rest of a sentence about the file */
} document;

/* "-" is the standard input. */
bool document_read(document *file, const char *path);

/* Notes a fault, unless one is noted already. Returns false. */
bool document_fault(document *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

void document_release(document *file);

#endif
