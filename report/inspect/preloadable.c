#include "report/inspect/preloadable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "report/inspect/binary.h"
#include "report/settings/span.h"

/* The kernel's own limits on a #! line and on scripts that run scripts. */
enum { SCRIPT_LINE_MAX = 256, MOST_INTERPRETERS = 5 };

static const char subject[] = "program";

static const char *read_path(const char *path, binary_facts *facts) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return "cannot be read";
    const char *fault = binary_read(descriptor, facts);
    close(descriptor);
    return fault;
}

/* The shim is built with this command, so the command's architecture is the shim's. */
static verdict check_architecture(const char *about, const char *path, const binary_facts *facts) {
    binary_facts own;
    if (read_path("/proc/self/exe", &own) ||
        (own.machine == facts->machine && own.bits == facts->bits &&
         own.is_big_endian == facts->is_big_endian))
        return VERDICT_OK;
    return finding(VERDICT_FAIL, about, "%s is for %s (%u-bit), but poolshim is for %s (%u-bit)",
                   path, binary_machine_name(facts), facts->bits, binary_machine_name(&own),
                   own.bits);
}

verdict check_shim(const char *path) {
    if (!path)
        return finding(VERDICT_FAIL, "shim", "libpoolshim.so is missing; install poolshim again");
    binary_facts facts = {0};
    const char *fault = read_path(path, &facts);
    if (!fault && strpbrk(path, " :"))
        fault = "has a space or a colon in its path, which LD_PRELOAD cannot hold";
    if (fault)
        return finding(VERDICT_FAIL, "shim", "%s %s", path, fault);
    if (check_architecture("shim", path, &facts) == VERDICT_FAIL)
        return VERDICT_FAIL;
    return finding(VERDICT_OK, "shim", "%s", path);
}

static bool search_path(const char *name, char found[PATH_MAX]) {
    const char *variable = getenv("PATH");
    span folders = span_of(variable ? variable : "/bin:/usr/bin");
    do {
        span folder = span_cut(&folders, ':');
        struct stat file;
        (void)snprintf(found, PATH_MAX, "%.*s%s/%s", (int)folder.length, folder.start,
                       folder.length ? "" : ".", name);
        if (!stat(found, &file) && S_ISREG(file.st_mode) && !access(found, X_OK))
            return true;
    } while (folders.length);
    return false;
}

static verdict check_privileges(const char *path, const struct stat *file) {
    struct statvfs mount;
    if (!statvfs(path, &mount) && mount.f_flag & ST_NOSUID)
        return VERDICT_OK;
    bool sets_user = file->st_mode & S_ISUID;
    bool sets_group = (file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP);
    if (!sets_user && !sets_group && getxattr(path, "security.capability", NULL, 0) <= 0)
        return VERDICT_OK;
    bool gains = sets_user || sets_group ? (sets_user && file->st_uid != getuid()) ||
                                               (sets_group && file->st_gid != getgid())
                                         : getuid() != 0;
    return finding(gains ? VERDICT_FAIL : VERDICT_WARN, subject,
                   "%s %s, so the loader ignores LD_PRELOAD%s", path,
                   sets_user    ? "is setuid"
                   : sets_group ? "is setgid"
                                : "has file capabilities",
                   gains ? "" : " when other users run it");
}

static verdict check_loader(const char *path, const binary_facts *facts) {
    if (!facts->is_loadable || facts->is_library)
        return finding(VERDICT_FAIL, subject, "%s is a library or an object file, not a program",
                       path);
    if (!*facts->loader)
        return finding(VERDICT_FAIL, subject,
                       "%s is statically linked, so nothing can be preloaded; link it without "
                       "-static (a static cudart is fine)",
                       path);
    if (strstr(facts->loader, "ld-musl"))
        return finding(VERDICT_FAIL, subject, "%s uses musl, and the shim needs glibc", path);
    if (access(facts->loader, F_OK))
        return finding(VERDICT_FAIL, subject, "%s needs the loader %s, which is missing", path,
                       facts->loader);
    return VERDICT_OK;
}

static verdict check_sanitizer(const char *path, const binary_facts *facts) {
    if (!facts->links_asan && !facts->contains_asan)
        return VERDICT_OK;
    return finding(VERDICT_WARN, subject,
                   "%s uses AddressSanitizer; run it with ASAN_OPTIONS=protect_shadow_gap=0%s",
                   path, facts->links_asan ? ":verify_asan_link_order=0" : "");
}

static verdict check_binary(const char *path, const struct stat *file) {
    binary_facts facts = {0};
    verdict privileges = check_privileges(path, file);
    if (privileges == VERDICT_FAIL)
        return VERDICT_FAIL;
    const char *fault = read_path(path, &facts);
    if (fault)
        return finding(VERDICT_FAIL, subject, "%s %s", path, fault);
    if (check_architecture(subject, path, &facts) == VERDICT_FAIL ||
        check_loader(path, &facts) == VERDICT_FAIL)
        return VERDICT_FAIL;
    verdict result = worse(privileges, check_sanitizer(path, &facts));
    finding(VERDICT_OK, subject, "%s can be preloaded%s", path,
            facts.shows_cuda ? ", and uses CUDA" : "");
    return result;
}

static bool read_script_line(const char *path, char line[SCRIPT_LINE_MAX]) {
    FILE *file = fopen(path, "re");
    bool is_script = file && fgets(line, SCRIPT_LINE_MAX, file) && !strncmp(line, "#!", 2);
    if (file)
        (void)fclose(file);
    return is_script;
}

/* For "#!/usr/bin/env -S A=b python3 -u" that is python3. NULL if the line names nothing. */
static const char *interpreter_of(char *line) {
    char *rest = NULL;
    const char *first = strtok_r(line + 2, " \t\n", &rest);
    const char *base = first ? strrchr(first, '/') : NULL;
    if (!base || strcmp(base, "/env") != 0)
        return first;
    for (const char *word; (word = strtok_r(NULL, " \t\n", &rest));) {
        if (!strcmp(word, "-u") || !strcmp(word, "-C"))
            (void)strtok_r(NULL, " \t\n", &rest);
        else if (*word != '-' && !strchr(word, '='))
            return word;
    }
    return first;
}

static bool find_program(const char *name, char path[PATH_MAX], struct stat *file) {
    const char *fault = NULL;
    if (strchr(name, '/') || !search_path(name, path))
        (void)snprintf(path, PATH_MAX, "%s", name);
    if (stat(path, file))
        fault = strchr(name, '/') ? strerror(errno) : "not found in PATH or in this folder";
    else if (!S_ISREG(file->st_mode))
        fault = "not a regular file";
    else if (access(path, X_OK))
        fault = "not executable";
    if (fault)
        finding(VERDICT_FAIL, subject, "%s: %s", name, fault);
    return !fault;
}

verdict check_program(const char *name) {
    char path[PATH_MAX], line[SCRIPT_LINE_MAX];
    for (int depth = 0; depth < MOST_INTERPRETERS; depth++) {
        struct stat file;
        if (!find_program(name, path, &file))
            return VERDICT_FAIL;
        if (!read_script_line(path, line))
            return check_binary(path, &file);
        if (strchr(line, '\r'))
            return finding(VERDICT_FAIL, subject, "%s has a Windows line end after its #!", path);
        name = interpreter_of(line);
        if (!name)
            return finding(VERDICT_FAIL, subject, "%s names no interpreter after its #!", path);
        finding(VERDICT_OK, subject, "%s is a script run by %s; what it starts inherits the shim",
                path, name);
    }
    return finding(VERDICT_FAIL, subject, "%s: too many scripts run one another", path);
}
