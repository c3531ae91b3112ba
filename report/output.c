#include "report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "report/notice.h"
#include "report/process.h"

enum { NAME_ATTEMPTS = 1000, ERROR_IS_STDOUT = -1 };

static char start_directory[PATH_MAX];
static uint64_t start_ns;

void output_remember_directory(void) {
    int saved_errno = errno;
    start_ns = wall_clock_ns();
    if (!getcwd(start_directory, sizeof start_directory))
        start_directory[0] = '\0';
    errno = saved_errno;
}

static bool write_all(int descriptor, const char *data, size_t size) {
    while (size > 0) {
        ssize_t written = write(descriptor, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static void discard_signal(int number, const sigset_t *already_pending) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    if (!sigismember(already_pending, number))
        sigtimedwait(&only, NULL, &(struct timespec){0});
}

bool output_write(int descriptor, const void *data, size_t size) {
    sigset_t held, previous, pending;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &previous);
    sigpending(&pending);
    bool written = write_all(descriptor, data, size);
    int error = errno;
    if (!written && (error == EPIPE || error == EFBIG))
        discard_signal(error == EPIPE ? SIGPIPE : SIGXFSZ, &pending);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return written;
}

static int fail(int error) {
    errno = error;
    return -1;
}

static int close_and_fail(int descriptor, int error) {
    close(descriptor);
    return fail(error);
}

static bool fits(int length, size_t room) {
    if (length >= 0 && (size_t)length < room)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

static int expand_placeholder(char letter, char *out, size_t room) {
    char host[HOST_NAME_SIZE];
    switch (letter) {
    case 'p':
        return snprintf(out, room, "%ld", (long)getpid());
    case 'r':
        return snprintf(out, room, "%d", process_rank() == NO_RANK ? 0 : process_rank());
    case 'h':
        process_host(host);
        return snprintf(out, room, "%s", host);
    default:
        return snprintf(out, room, "%%");
    }
}

static bool expand(const char *pattern, char path[PATH_MAX]) {
    bool is_relative = pattern[0] != '/' && start_directory[0];
    path[0] = '\0';
    int added = is_relative ? snprintf(path, PATH_MAX, "%s/", start_directory) : 0;
    size_t length = 0;
    for (; fits(added, PATH_MAX - length); pattern++) {
        length += (size_t)added;
        if (!*pattern)
            return true;
        if (pattern[0] == '%' && pattern[1] && strchr("phr%", pattern[1]))
            added = expand_placeholder(*++pattern, path + length, PATH_MAX - length);
        else
            added = snprintf(path + length, PATH_MAX - length, "%c", *pattern);
    }
    return false;
}

/* A host that has closed its stdout must not find our file in its place. */
static int open_for_writing(const char *path, int flags) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, 0666);
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close_and_fail(descriptor, errno);
    return moved;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(int descriptor, const struct stat *file) {
    struct stat opened;
    return fstat(descriptor, &opened) == 0 && is_same_file(&opened, file);
}

static bool is_stream(const char *path, const struct stat *file) {
    return !S_ISREG(file->st_mode) || is_open_as(STDERR_FILENO, file) ||
           is_open_as(STDOUT_FILENO, file) || strncmp(path, "/dev/fd/", 8) == 0 ||
           strncmp(path, "/proc/self/fd/", 14) == 0;
}

static int open_stream(const char *path, const struct stat *file) {
    struct stat null;
    if (is_open_as(STDERR_FILENO, file))
        return fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (is_open_as(STDOUT_FILENO, file) &&
        !(stat("/dev/null", &null) == 0 && is_same_file(&null, file)))
        return fail(ERROR_IS_STDOUT);
    return open_for_writing(path, O_APPEND | O_NONBLOCK); /* a FIFO may have no reader */
}

static uint64_t job_start_ns(const char *variable, const char *pattern) {
    bool ranks_collide = process_rank() != NO_RANK && !strstr(pattern, "%r");
    uint64_t ancestors = process_ancestors_start_ns(variable, ranks_collide);
    return ancestors < start_ns ? ancestors : start_ns;
}

/* The kernel's own stamps lag by milliseconds, and a file server's follow another clock. */
static void stamp(int descriptor) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    if (futimens(descriptor, times) != 0)
        futimens(descriptor, NULL);
}

/* Fails with EEXIST if the file is another process's. */
static int claim_existing(const char *path, uint64_t job_start) {
    int descriptor = open_for_writing(path, O_CREAT);
    if (descriptor < 0)
        return -1;
    bool is_locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0; /* not every file system can */
    struct stat file;
    if ((!is_locked && errno == EWOULDBLOCK) || stat(path, &file) != 0 ||
        !is_open_as(descriptor, &file))
        return close_and_fail(descriptor, EEXIST);
    uint64_t written = (uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec;
    if (written >= job_start && !(is_locked && file.st_size == 0))
        return close_and_fail(descriptor, EEXIST);
    stamp(descriptor);
    return descriptor;
}

static int claim_new(const char *path) {
    int descriptor = open_for_writing(path, O_CREAT | O_EXCL);
    if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return close_and_fail(descriptor, EEXIST);
    return descriptor;
}

/* Claims the first new name of the form BEFORE.PID[-N]AFTER, where `split` parts the two. */
static int claim_numbered(const char *path, size_t split, const char *after, char out[PATH_MAX]) {
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        int length = snprintf(out, PATH_MAX, "%.*s.%ld%.0d%s", (int)split, path, (long)getpid(),
                              -attempt, after);
        int descriptor = fits(length, PATH_MAX) ? claim_new(out) : -1;
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

static int claim_sibling(const char *variable, char path[PATH_MAX]) {
    const char *name = basename(path), *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : name + strlen(name);
    char sibling[PATH_MAX];
    int descriptor = claim_numbered(path, (size_t)(extension - path), extension, sibling);
    if (descriptor < 0)
        return -1;
    notice(LOG_WARN, "%s: %.400s is in use by this job or another, so this process writes %.300s",
           variable, path, basename(sibling));
    memcpy(path, sibling, strlen(sibling) + 1);
    return descriptor;
}

static int claim(const char *variable, const char *pattern, char path[PATH_MAX], bool *streams) {
    struct stat file;
    if (!expand(pattern, path))
        return -1;
    *streams = stat(path, &file) == 0 && is_stream(path, &file);
    if (*streams)
        return open_stream(path, &file);
    int descriptor = claim_new(path);
    if (descriptor < 0 && errno == EEXIST)
        descriptor = claim_existing(path, job_start_ns(variable, pattern));
    return descriptor < 0 && errno == EEXIST ? claim_sibling(variable, path) : descriptor;
}

static void complain(const char *variable, const char *path, const char *consequence) {
    const char *cause = errno == ERROR_IS_STDOUT ? "it is the program's standard output"
                        : errno == ENXIO         ? "nothing is reading it"
                                                 : strerror(errno);
    notice(LOG_ERROR, "%s: cannot write %.600s: %s%s", variable, path, cause, consequence);
}

int output_create(const char *variable, const char *pattern) {
    char path[PATH_MAX];
    bool streams = false;
    int descriptor = claim(variable, pattern, path, &streams);
    if (descriptor >= 0 && !streams && ftruncate(descriptor, 0) != 0)
        descriptor = close_and_fail(descriptor, errno);
    if (descriptor < 0)
        complain(variable, path, "");
    return descriptor;
}

static void hold(output_file *file, int descriptor) {
    struct stat held = {0};
    fstat(descriptor, &held);
    file->owner = getpid();
    file->descriptor = descriptor;
    file->device = held.st_dev;
    file->inode = held.st_ino;
}

/* The host may have closed the descriptor, and reused its number. */
static bool is_held(const output_file *file) {
    struct stat expected = {.st_dev = file->device, .st_ino = file->inode};
    return file->owner == getpid() && is_open_as(file->descriptor, &expected);
}

static bool ensure_held(output_file *file, const char *variable, const char *pattern) {
    if (is_held(file))
        return true;
    bool was_ours = file->owner == getpid() && !file->is_stream;
    int descriptor = was_ours ? claim_existing(file->path, UINT64_MAX) : -1;
    if (descriptor < 0)
        descriptor = claim(variable, pattern, file->path, &file->is_stream);
    if (descriptor < 0)
        return false;
    char target[PATH_MAX];
    if (!file->is_stream && realpath(file->path, target))
        memcpy(file->path, target, strlen(target) + 1);
    hold(file, descriptor);
    return true;
}

static bool rewrite_in_place(const output_file *file, output_producer *produce, const void *data) {
    return ftruncate(file->descriptor, 0) == 0 && lseek(file->descriptor, 0, SEEK_SET) == 0 &&
           produce(file->descriptor, data);
}

/* Network file systems report a full disk only on close. */
static bool flushes(int descriptor) {
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 || close(copy) == 0;
}

static bool rename_over(output_file *file, output_producer *produce, const void *data) {
    char temporary[PATH_MAX];
    int descriptor = claim_numbered(file->path, strlen(file->path), ".tmp", temporary);
    if (descriptor < 0)
        return false;
    struct stat old;
    if (fstat(file->descriptor, &old) == 0)
        fchmod(descriptor, old.st_mode & 0777);
    if (!produce(descriptor, data) || !flushes(descriptor) || rename(temporary, file->path) != 0) {
        int error = errno;
        unlink(temporary);
        close_and_fail(descriptor, error);
        return false;
    }
    stamp(descriptor);
    close(file->descriptor);
    hold(file, descriptor);
    return true;
}

static bool replace(output_file *file, output_producer *produce, const void *data) {
    if (file->is_stream)
        return produce(file->descriptor, data);
    if (rename_over(file, produce, data))
        return true;
    /* A read-only folder, or a file that is mounted into a container. */
    bool cannot_rename = errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY ||
                         errno == ENAMETOOLONG;
    return cannot_rename && rewrite_in_place(file, produce, data);
}

bool output_replace(output_file *file, const char *variable, const char *pattern,
                    output_producer *produce, const void *data) {
    bool written = ensure_held(file, variable, pattern) && replace(file, produce, data);
    if (!written && !file->has_complained)
        complain(variable, file->path, "; using stderr");
    file->has_complained = !written;
    return written;
}
