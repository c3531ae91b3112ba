#include "report/tune/tune.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

#include "report/command/command.h"
#include "report/settings/show.h"
#include "report/tune/present.h"

static const char usage[] =
    "usage: poolshim tune [options] TRACE\n"
    "Replays a POOLSHIM_TRACE file or an RMM log (- for stdin) under many settings, with no GPU,\n"
    "and prints the export lines that it recommends.\n\n"
    "  --budget SIZE         most memory held, live and idle, on each device and as pinned memory\n"
    "  --pinned-budget SIZE  a different budget for pinned memory\n"
    "  --capacity SIZE       the card's memory, which an RMM log does not give (default 80GiB)\n"
    "  --current             replay only the settings of the environment\n"
    "  --csv                 print every setting tried, as CSV\n";

typedef struct {
    amount budget, pinned_budget, capacity;
    bool only_current, csv, wants_help;
    const char *path;
} tune_options;

static amount parse_size(const char *option, const char *text) {
    static settings scratch;
    parse_as_setting(&scratch, "INITIAL_SIZE", option, text);
    if (!scratch.cache[KIND_DEVICE].initial_size.value)
        give_up("%s must be more than 0", option);
    return scratch.cache[KIND_DEVICE].initial_size;
}

static tune_options parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"budget", required_argument, NULL, 'b'},
        {"pinned-budget", required_argument, NULL, 'p'},
        {"capacity", required_argument, NULL, 'c'},
        {"current", no_argument, NULL, 'o'},
        {"csv", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    tune_options options = {.capacity = {AMOUNT_BYTES, 80 * GIB}};
    for (int letter; (letter = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (letter == '?' || letter == ':')
            reject_option(letter, argv);
        else if (letter == 'b')
            options.budget = parse_size("--budget", optarg);
        else if (letter == 'p')
            options.pinned_budget = parse_size("--pinned-budget", optarg);
        else if (letter == 'c')
            options.capacity = parse_size("--capacity", optarg);
        options.only_current |= letter == 'o';
        options.csv |= letter == 'v';
        options.wants_help |= letter == 'h';
    }
    if (options.capacity.form == AMOUNT_SHARE)
        give_up("--capacity takes a size such as 80G, not a share");
    if (argc - optind != 1 && !options.wants_help)
        give_up("tune takes one trace; see poolshim tune --help");
    options.path = argv[optind];
    return options;
}

static FILE *temporary_file(void) {
    const char *folder = getenv("TMPDIR");
    char path[SETTING_PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/poolshim-XXXXXX", folder && *folder ? folder : "/tmp");
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        return NULL;
    (void)remove(path);
    return fdopen(descriptor, "w+");
}

/* A search reads the trace more than once, which a pipe does not allow. Closes `stream`. */
static FILE *copy_of(FILE *stream) {
    char buffer[1 << 16];
    FILE *copy = temporary_file();
    bool is_whole = copy;
    for (size_t count; is_whole && (count = fread(buffer, 1, sizeof buffer, stream));)
        is_whole = fwrite(buffer, 1, count, copy) == count;
    if (!is_whole || ferror(stream) || fseek(copy, 0, SEEK_SET))
        give_up("cannot copy the piped trace to a file in TMPDIR: %s", strerror(errno));
    (void)fclose(stream);
    return copy;
}

static void open_trace(trace_source *source, const tune_options *options) {
    bool is_stdin = !strcmp(options->path, "-");
    source->name = is_stdin ? "stdin" : options->path;
    source->file = is_stdin ? stdin : fopen(options->path, "re");
    if (!source->file)
        give_up("%.600s: %s", source->name, strerror(errno));
    if (!options->only_current && ftell(source->file) != 0)
        source->file = copy_of(source->file);
}

static int conclude(const tuning *search, const tune_options *options) {
    const script_totals *totals = search->source.totals;
    if (!totals[KIND_DEVICE].calls && !totals[KIND_PINNED].calls)
        give_up("%.600s: no device or pinned allocation to replay", search->source.name);
    int status = EXIT_SUCCESS;
    const trial *chosen[CACHED_KIND_COUNT] = {0};
    for (memory_kind kind = KIND_DEVICE; kind <= KIND_PINNED && !options->only_current; kind++) {
        if (totals[kind].calls && !(chosen[kind] = search_recommend(search, kind))) {
            present_shortfall(search, kind);
            status = EXIT_FAILURE;
        }
    }
    (options->csv ? present_csv : present_text)(search, chosen);
    return status;
}

int command_tune(int argc, char **argv) {
    static tuning search;
    tune_options options = parse_options(argc, argv);
    if (options.wants_help)
        return fputs(usage, stdout) < 0;
    /* A bad value keeps its default, as it did in the traced run. */
    settings_from_environment(&search.current);
    search.budget[KIND_DEVICE] = options.budget;
    search.budget[KIND_PINNED] =
        options.pinned_budget.value ? options.pinned_budget : options.budget;
    search.source.assumed_capacity = options.capacity.value;
    open_trace(&search.source, &options);
    bool was_read = options.only_current ? search_current(&search) : search_widely(&search);
    (void)fclose(search.source.file);
    return was_read ? conclude(&search, &options) : EXIT_TROUBLE;
}
