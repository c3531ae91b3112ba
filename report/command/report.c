#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/command/command.h"
#include "report/command/formats.h"
#include "report/json.h"
#include "report/text.h"

static const char usage[] =
    "usage: poolshim report [options] FILE...\n"
    "Shows the reports that POOLSHIM_JSON wrote (- for stdin). Several are merged by call site.\n\n"
    "  -f, --format FORMAT  text, csv, folded, html or json; by default, the output's extension\n"
    "  -o, --output PATH    instead of the standard output\n"
    "  -s, --sort METRIC    bytes (the default), calls, peak, live or time; weighs folded stacks\n"
    "  -n, --top COUNT      rows to show: by default 10 in text, and all in CSV\n"
    "  -d, --details        in text, every figure and the largest stack of each row\n";

typedef enum { FORMAT_TEXT, FORMAT_CSV, FORMAT_FOLDED, FORMAT_HTML, FORMAT_JSON } format;

static const char *const format_names[] = {"text", "csv", "folded", "html", "json"};

typedef struct {
    const char *format_name, *output;
    text_options text;
    bool has_top, wants_help;
} request;

static request parse_options(int argc, char **argv) {
    static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"sort", required_argument, NULL, 's'},
                                            {"top", required_argument, NULL, 'n'},
                                            {"details", no_argument, NULL, 'd'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static settings config;
    request asked = {.text.top_sites = DEFAULT_TOP_SITES};
    for (int option; (option = getopt_long(argc, argv, ":f:o:s:n:dh", options, NULL)) != -1;) {
        switch (option) {
        case 'f':
            asked.format_name = optarg;
            break;
        case 'o':
            asked.output = strcmp(optarg, "-") == 0 ? NULL : optarg;
            break;
        case 's':
            asked.text.sort = parse_metric("--sort", optarg);
            break;
        case 'n':
            parse_as_setting(&config, "TOP_SITES", "--top", optarg);
            asked.text.top_sites = config.top_sites;
            asked.has_top = true;
            break;
        case 'd':
            asked.text.with_details = true;
            break;
        case 'h':
            asked.wants_help = true;
            break;
        default:
            reject_option(option, argv);
        }
    }
    return asked;
}

static format choose_format(const request *asked) {
    if (asked->format_name)
        return (format)parse_choice("--format", asked->format_name, format_names,
                                    COUNT_OF(format_names));
    const char *dot = asked->output ? strrchr(asked->output, '.') : NULL;
    for (size_t i = 0; dot && i < COUNT_OF(format_names); i++)
        if (strcasecmp(dot + 1, format_names[i]) == 0)
            return (format)i;
    return FORMAT_TEXT;
}

static void protect_inputs(const char *output, char *const *inputs) {
    struct stat target, input;
    if (stat(output, &target) != 0 || !S_ISREG(target.st_mode))
        return;
    for (; *inputs; inputs++)
        if (stat(*inputs, &input) == 0 && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            give_up("%.600s is one of the reports to read, so it is not overwritten", output);
}

static void write_format(writer *out, const job *merged, format chosen, const request *asked) {
    row_list rows;
    must_succeed(rows_gather(&rows, &merged->run, merged->run.sites));
    rows_sort(&rows, asked->text.sort);
    switch (chosen) {
    case FORMAT_TEXT:
        must_succeed(text_write(out, &merged->run, &asked->text));
        if (merged->file_count > 1)
            imbalance_write(out, merged, &rows, asked->text.top_sites, asked->text.sort);
        break;
    case FORMAT_CSV:
        csv_write(out, merged, &rows, asked->has_top ? asked->text.top_sites : UINT64_MAX);
        break;
    case FORMAT_FOLDED:
        folded_write(out, &merged->run, asked->text.sort);
        break;
    case FORMAT_HTML:
        html_write(out, merged, &rows);
        break;
    case FORMAT_JSON:
        profile_write_json(out, &merged->run);
        break;
    }
    rows_release(&rows);
}

int command_report(int argc, char **argv) {
    request asked = parse_options(argc, argv);
    if (asked.wants_help)
        return fputs(usage, stdout) < 0;
    format chosen = choose_format(&asked);
    if (optind == argc)
        give_up("no file to read; see poolshim report --help");
    if (asked.output)
        protect_inputs(asked.output, argv + optind);
    job *merged = job_read(argv + optind, (size_t)(argc - optind));
    writer out = {.descriptor = STDOUT_FILENO};
    if (asked.output &&
        (out.descriptor = open(asked.output, O_WRONLY | O_CREAT | O_TRUNC, 0666)) < 0)
        out.error = errno;
    write_format(&out, merged, chosen, &asked);
    job_release(merged);
    if (asked.output && writer_finish(&out) && close(out.descriptor) != 0)
        out.error = errno;
    finish_output(&out, asked.output ? asked.output : "the standard output");
    return EXIT_SUCCESS;
}
