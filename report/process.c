#include "report/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND UINT64_C(1000000000)

enum { SPARE_MEMORY = 32 << 20, ANCESTOR_MAX = 64, STAT_PARENT_FIELD = 4, STAT_START_FIELD = 22 };

int process_rank(void) {
    /* Slurm is last: mpirun and torchrun start many ranks inside one of its tasks. */
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK",
                                        "SLURM_PROCID"};
    bool under_torchrun = getenv("TORCHELASTIC_RUN_ID") && getenv("RANK");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(under_torchrun ? "RANK" : names[i]);
        char *end = NULL;
        long rank = value ? strtol(value, &end, 10) : NO_RANK;
        if (rank >= 0 && rank <= INT_MAX && end != value && !*end)
            return (int)rank;
    }
    return NO_RANK;
}

void process_host(char host[HOST_NAME_SIZE]) {
    if (gethostname(host, HOST_NAME_SIZE) != 0)
        host[0] = '\0';
    host[HOST_NAME_SIZE - 1] = '\0';
}

static int open_proc(long pid, const char *name) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static size_t read_proc(long pid, const char *name, char *text, size_t size) {
    int descriptor = open_proc(pid, name);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    if (descriptor >= 0)
        close(descriptor);
    size_t kept = length < 0 ? 0 : (size_t)length;
    text[kept] = '\0';
    return kept;
}

void process_command(char *command, size_t size) {
    size_t length = read_proc(getpid(), "cmdline", command, size);
    if (length == 0)
        (void)snprintf(command, size, "%s", program_invocation_name);
    for (size_t i = 0; i + 1 < length; i++)
        if (!command[i])
            command[i] = ' ';
}

static uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t wall_clock_ns(void) {
    return clock_ns(CLOCK_REALTIME);
}

bool process_has_spare_memory(void) {
    void *trial =
        mmap(NULL, SPARE_MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, SPARE_MEMORY) == 0;
}

static bool was_given(long pid, const char *variable) {
    int descriptor = open_proc(pid, "environ");
    if (descriptor < 0)
        return false;
    size_t length = strlen(variable), matched = 0; /* SIZE_MAX inside another variable */
    bool found = false;
    char chunk[512];
    for (ssize_t size; !found && (size = read(descriptor, chunk, sizeof chunk)) > 0;)
        for (ssize_t i = 0; i < size && !found; i++) {
            found = matched == length && chunk[i] == '=';
            bool goes_on = matched < length && chunk[i] == variable[matched];
            matched = !chunk[i] ? 0 : goes_on ? matched + 1 : SIZE_MAX;
        }
    close(descriptor);
    return found;
}

static uint64_t stat_field(const char *stat, int number) {
    const char *space = strrchr(stat, ')'); /* the second field, the name, may hold spaces */
    for (int field = 2; space && field < number; field++)
        space = strchr(space + 1, ' ');
    return space ? strtoull(space, NULL, 10) : 0;
}

uint64_t process_ancestors_start_ns(const char *variable, bool with_launcher) {
    uint64_t boot = wall_clock_ns() - clock_ns(CLOCK_BOOTTIME);
    uint64_t tick = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t start = UINT64_MAX;
    long pid = getppid();
    for (int depth = 0; depth < ANCESTOR_MAX && pid > 0; depth++) {
        char stat[512];
        bool in_job = was_given(pid, variable);
        if ((!in_job && !with_launcher) || !read_proc(pid, "stat", stat, sizeof stat))
            break;
        start = boot + stat_field(stat, STAT_START_FIELD) * tick;
        pid = in_job ? (long)stat_field(stat, STAT_PARENT_FIELD) : 0;
    }
    return start;
}
