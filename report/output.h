/* Files written from inside the host process.
 *
 * A process claims a file with a lock that it holds until it ends. A file is free if nobody holds
 * it and it is empty or was last written before this job began, so a second run replaces the
 * first's. Otherwise the process takes a sibling name and says so. Devices, pipes and inherited
 * descriptors are written in place, symbolic links are followed, and stdout is refused. */
#ifndef POOLSHIM_OUTPUT_H
#define POOLSHIM_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Notes the directory that relative paths start from, and the time. Call it at start-up. */
void output_remember_directory(void);

/* Expands %p, %h and %r, and creates a close-on-exec file that no other process of the job will
 * write. Returns -1, after one line that names `variable` and the cause, if it cannot. */
int output_create(const char *variable, const char *pattern);

/* Writes everything, raising neither SIGPIPE nor SIGXFSZ. False, with errno set, if it cannot. */
bool output_write(int descriptor, const void *data, size_t size);

/* A file that is written whole, again and again. Starts zeroed. */
typedef struct {
    pid_t owner; /* 0 until it is claimed */
    int descriptor;
    dev_t device;
    ino_t inode;
    bool is_stream, has_complained;
    char path[PATH_MAX];
} output_file;

/* Writes the content. False, with errno set, if it cannot. May be called twice. */
typedef bool output_producer(int descriptor, const void *data);

/* Replaces the file atomically. On failure the earlier content stays, and one line is printed
 * unless the previous attempt failed too. */
bool output_replace(output_file *file, const char *variable, const char *pattern,
                    output_producer *produce, const void *data);

#endif
