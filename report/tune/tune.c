#include "report/tune/tune.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

#include "report/settings/show.h"
#include "report/tune/present.h"

enum { EXIT_USAGE = 2, KEEP_GOING = -1 };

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
    bool only_current, csv;
    const char *path;
} tune_options;

/* Read as a setting of the same type is. */
static int read_size(const char *option, const char *text, bool allows_share, amount *value) {
    static settings scratch;
    const setting *row = setting_named(span_of("INITIAL_SIZE"));
    const char *fault = setting_apply(&scratch, row, span_trim(span_of(text)));
    *value = scratch.cache[KIND_DEVICE].initial_size;
    if (!fault && !value->value)
        fault = "is zero";
    if (!fault && !allows_share && value->form == AMOUNT_SHARE)
        fault = "is a share";
    if (!fault)
        return KEEP_GOING;
    (void)fprintf(stderr, "poolshim: %s \"%s\" %s; it accepts %s\n", option,
                  span_show(span_of(text)).text, fault,
                  allows_share ? row->type->accepts : "a size such as 80G");
    return EXIT_USAGE;
}

static int usage_error(const char *cause, const char *argument) {
    (void)fprintf(stderr, "poolshim: %s%s\n%s", cause, span_show(span_of(argument)).text, usage);
    return EXIT_USAGE;
}

static int read_option(tune_options *options, int letter, const char *argument) {
    switch (letter) {
    case 'b':
        return read_size("--budget", optarg, true, &options->budget);
    case 'p':
        return read_size("--pinned-budget", optarg, true, &options->pinned_budget);
    case 'c':
        return read_size("--capacity", optarg, false, &options->capacity);
    case 'o':
        options->only_current = true;
        return KEEP_GOING;
    case 'v':
        options->csv = true;
        return KEEP_GOING;
    case 'h':
        (void)fputs(usage, stdout);
        return EXIT_SUCCESS;
    default:
        return usage_error(letter == ':' ? "a value must follow " : "tune has no option ",
                           argument);
    }
}

static int read_options(tune_options *options, int argc, char **argv) {
    static const struct option known[] = {
        {"budget", required_argument, NULL, 'b'},
        {"pinned-budget", required_argument, NULL, 'p'},
        {"capacity", required_argument, NULL, 'c'},
        {"current", no_argument, NULL, 'o'},
        {"csv", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    optind = 0;
    for (int letter; (letter = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        int status = read_option(options, letter, argv[optind - 1]);
        if (status != KEEP_GOING)
            return status;
    }
    options->path = argv[optind];
    return argc - optind == 1 ? KEEP_GOING : usage_error("tune takes one trace", "");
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

/* A search reads the trace twice, which a pipe does not allow. Closes `stream`. */
static FILE *copy_of(FILE *stream) {
    char buffer[1 << 16];
    FILE *copy = temporary_file();
    bool is_whole = copy;
    for (size_t count; is_whole && (count = fread(buffer, 1, sizeof buffer, stream));)
        is_whole = fwrite(buffer, 1, count, copy) == count;
    is_whole = is_whole && !ferror(stream) && !fseek(copy, 0, SEEK_SET);
    if (!is_whole)
        perror("poolshim: cannot copy the piped trace to a temporary file");
    (void)fclose(stream);
    if (copy && !is_whole)
        (void)fclose(copy);
    return is_whole ? copy : NULL;
}

static bool open_trace(trace_source *source, const tune_options *options) {
    bool is_stdin = !strcmp(options->path, "-");
    source->name = is_stdin ? "stdin" : options->path;
    source->file = is_stdin ? stdin : fopen(options->path, "re");
    if (!source->file)
        (void)fprintf(stderr, "poolshim: %s: %s\n", source->name, strerror(errno));
    else if (!options->only_current && ftell(source->file) != 0)
        source->file = copy_of(source->file);
    return source->file;
}

static int conclude(const tuning *search, const tune_options *options) {
    const script_totals *totals = search->source.totals;
    if (!totals[KIND_DEVICE].calls && !totals[KIND_PINNED].calls) {
        (void)fprintf(stderr, "poolshim: %s: no device or pinned allocation to replay\n",
                      search->source.name);
        return EXIT_FAILURE;
    }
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
    tune_options options = {.capacity = {AMOUNT_BYTES, 80 * GIB}};
    int status = read_options(&options, argc, argv);
    if (status != KEEP_GOING)
        return status;
    /* A bad value keeps its default, as it did in the traced run. */
    settings_from_environment(&search.current);
    search.budget[KIND_DEVICE] = options.budget;
    search.budget[KIND_PINNED] =
        options.pinned_budget.value ? options.pinned_budget : options.budget;
    search.source.assumed_capacity = options.capacity.value;
    if (!open_trace(&search.source, &options))
        return EXIT_FAILURE;
    bool was_read = options.only_current ? search_current(&search) : search_widely(&search);
    (void)fclose(search.source.file);
    return was_read ? conclude(&search, &options) : EXIT_FAILURE;
}
