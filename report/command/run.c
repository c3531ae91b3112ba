/* `poolshim run` becomes the program, so its exit status, signals and process id are its own. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folders.h"
#include "report/command/command.h"
#include "report/command/locate.h"
#include "report/settings/table.h"

#define PRELOAD_SEPARATORS " :"

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127, VARIABLE_SIZE = 64 };

static const char usage[] =
    "usage: poolshim run [options] [--] PROGRAM [arguments]\n"
    "Runs PROGRAM with the shim added to LD_PRELOAD.\n\n"
    "  --mode MODE             cache, observe (count, but cache nothing) or off\n"
    "  --report WHERE          stderr, off or a path for the text report\n"
    "  --json PATH             the full report, for poolshim report and poolshim diff\n"
    "  --trace PATH            every event as CSV, for poolshim tune\n"
    "  --report-interval TIME  write the reports periodically too, such as every 30s\n"
    "  --max-cached SIZE       most idle device memory, such as 2G or 10%\n"
    "  --backing BACKING       auto, mempool or native\n"
    "  --free HOW              sync or ordered\n"
    "  --cupti                 NVTX ranges as tags, and a cross-check of the counts\n\n"
    "Every setting that poolshim config lists is an option: POOLSHIM_IDLE_TIME is --idle-time.\n"
    "A switch takes its value after '='. In paths, %p is the process id, %h the host, %r the "
    "rank.\n";

static const setting *setting_for_option(const char *option) {
    char name[VARIABLE_SIZE] = "";
    for (size_t i = 0; option[1] == '-' && option[i + 2] && i + 1 < sizeof name; i++)
        name[i] = (char)(option[i + 2] == '-' ? '_' : toupper((unsigned char)option[i + 2]));
    const setting *row = setting_named(span_of(name));
    if (row)
        return row;
    if (!*name || !(row = setting_resembling(span_of(name))))
        give_up("unknown option %.80s; see poolshim run --help", option);
    size_t length = 0;
    for (const char *letter = row->name; *letter; letter++)
        name[length++] = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    give_up("unknown option %.80s; did you mean --%.*s?", option, (int)length, name);
}

/* So that a script that changes directory still writes where the user meant. */
static char *anchored(const char *pattern) {
    char folder[PATH_MAX], escaped[2 * PATH_MAX], *path = NULL;
    if (pattern[0] == '/' || !getcwd(folder, sizeof folder))
        return must(strdup(pattern));
    size_t length = 0;
    for (const char *letter = folder; *letter; escaped[length++] = *letter++)
        if (*letter == '%')
            escaped[length++] = '%';
    must_succeed(asprintf(&path, "%.*s/%s", (int)length, escaped, pattern) >= 0);
    return path;
}

static void export_setting(const setting *row, const char *option, const char *value) {
    static settings config;
    settings_parse(&config, NULL, NULL, NULL);
    parse_as_setting(&config, row->name, option, value);
    const char *path = row->type->form == VALUE_PATH  ? setting_field(&config, row)
                       : config.report == REPORT_FILE ? config.report_path
                                                      : "";
    char variable[VARIABLE_SIZE], *text = *path ? anchored(path) : must(strdup(value));
    (void)snprintf(variable, sizeof variable, SETTING_PREFIX "%s", row->name);
    must_succeed(setenv(variable, text, 1) == 0);
    free(text);
}

/* Returns the arguments that follow the option. */
static char **take_option(char **arguments) {
    const char *given = *arguments++, *equals = strchr(given, '=');
    char option[VARIABLE_SIZE];
    (void)snprintf(option, sizeof option, "%.*s", (int)strcspn(given, "="), given);
    const setting *row = setting_for_option(option);
    const char *value = equals ? equals + 1 : row->type->form == VALUE_SWITCH ? "on" : *arguments++;
    if (!value || (!equals && strncmp(value, "--", 2) == 0))
        give_up("%s needs a value: %s", option, row->type->accepts);
    export_setting(row, option, value);
    return arguments;
}

static bool make_private_folder(const char *path) {
    struct stat status;
    return (mkdir(path, 0700) == 0 || errno == EEXIST) && lstat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 022);
}

static bool links_to(const char *link, const char *target) {
    char resolved[PATH_MAX];
    return realpath(link, resolved) && strcmp(resolved, target) == 0;
}

/* The loader splits LD_PRELOAD at spaces and colons, and has no escape for them. */
static char *link_with_plain_path(const char *shim) {
    const char *base = getenv("TMPDIR");
    if (!base || base[0] != '/' || strpbrk(base, PRELOAD_SEPARATORS))
        base = "/tmp";
    unsigned long hash = 0;
    for (const char *letter = shim; *letter; letter++)
        hash = hash * 131 + (unsigned char)*letter;
    char folder[PATH_MAX], *link = NULL;
    (void)snprintf(folder, sizeof folder, "%s/poolshim-%lu-%lx", base, (unsigned long)geteuid(),
                   hash);
    must_succeed(asprintf(&link, "%s/" SHIM_FILE_NAME, folder) >= 0);
    if (!make_private_folder(folder) || (symlink(shim, link) != 0 && !links_to(link, shim)))
        give_up(
            "LD_PRELOAD cannot hold the space or colon in %.400s, and no link to it can be made "
            "in %.300s; set TMPDIR, or install poolshim elsewhere",
            shim, folder);
    return link;
}

/* Ours goes last, since a sanitizer's runtime must be first. Another copy of it is dropped. */
static void add_to_preload(const char *shim) {
    const char *existing = getenv("LD_PRELOAD");
    char *entries = must(strdup(existing ? existing : "")), *rest = entries;
    char *list = must(malloc(strlen(entries) + strlen(shim) + 2)), *end = list;
    for (const char *entry; (entry = strsep(&rest, PRELOAD_SEPARATORS));)
        if (*entry && strcmp(basename(entry), SHIM_FILE_NAME) != 0)
            end = stpcpy(stpcpy(end, entry), ":");
    stpcpy(end, shim);
    must_succeed(setenv("LD_PRELOAD", list, 1) == 0);
    free(list);
    free(entries);
}

static void preload_shim(void) {
    char *shim = locate_shim();
    if (!shim)
        give_up("cannot find " SHIM_FILE_NAME " beside this command or in " INSTALLED_LIBDIR);
    char *link = strpbrk(shim, PRELOAD_SEPARATORS) ? link_with_plain_path(shim) : NULL;
    add_to_preload(link ? link : shim);
    free(link);
    free(shim);
}

int command_run(int argc, char **argv) {
    char **rest = argv + (argc > 0);
    while (*rest && **rest == '-' && strcmp(*rest, "--") != 0) {
        if (strcmp(*rest, "--help") == 0 || strcmp(*rest, "-h") == 0)
            return fputs(usage, stdout) < 0;
        rest = take_option(rest);
    }
    rest += *rest && strcmp(*rest, "--") == 0;
    if (!*rest)
        give_up("no program to run; see poolshim run --help");
    preload_shim();
    execvp(*rest, rest);
    int error = errno;
    bool is_here = error == ENOENT && !strchr(*rest, '/') && access(*rest, X_OK) == 0;
    notice(LOG_ERROR, "cannot run %.600s: %s%s", *rest, strerror(error),
           is_here ? "; put ./ before a program in this folder" : "");
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
