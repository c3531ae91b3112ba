/* Times the report at exit: bench_publish BINARY SITES, with POOLSHIM_* settings as usual.
 * The stacks are 64 frames deep, drawn from 4,096 places in the binary's code. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "report/output.h"
#include "report/publish.h"
#include "report/symbols/elf_file.h"

enum { DEPTH = 64, PLACES = 4096 };

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return state >> 24;
}

static void choose_places(const elf_file *file, uint64_t places[PLACES]) {
    uint64_t start = 0, end = 0;
    for (size_t count = 0; count < PLACES;) {
        places[count] = next_random() % file->size;
        count += elf_file_function_at(file, places[count], &start, &end);
    }
}

int main(int argc, char **argv) {
    static settings config;
    static uint64_t places[PLACES];
    static char path[PATH_MAX];
    snapshot_module module = {.path = path};
    elf_file file;
    if (argc != 3 || !realpath(argv[1], path) || !elf_file_open(&file, path, &module))
        return fputs("usage: bench_publish BINARY SITES\n", stderr), 2;
    choose_places(&file, places);
    elf_file_close(&file);

    size_t count = strtoul(argv[2], NULL, 10);
    snapshot_site *sites = calloc(count, sizeof *sites);
    snapshot_frame *frames = calloc(count * DEPTH, sizeof *frames);
    for (size_t i = 0; i < count * DEPTH; i++)
        frames[i] = (snapshot_frame){&module, places[next_random() % PLACES]};
    for (size_t i = 0; i < count; i++)
        sites[i] = (snapshot_site){.frames = frames + i * DEPTH, .frame_count = DEPTH};
    snapshot taken = {.mode = "cache", .sites = sites, .site_count = count};

    output_remember_directory();
    settings_parse(&config, environ, NULL, NULL);
    clock_t start = clock();
    publish_report(&taken, &config, PUBLISH_AT_EXIT);
    printf("%.1f ms of CPU\n", (double)(clock() - start) * 1000 / CLOCKS_PER_SEC);
    free(frames);
    free(sites);
    return 0;
}
