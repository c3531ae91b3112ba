/* fuzz_NAME SEED ROUNDS SAMPLE...: runs a fuzz target on seeded mutations of the samples. */
#include <string.h>

#include "tests/settings/fuzz.h"

enum { INPUT_MAX = 8192 };

typedef struct {
    uint8_t bytes[INPUT_MAX];
    size_t size;
} input;

static size_t below(size_t limit) {
    return (size_t)lrand48() % limit;
}

static void insert(input *in, size_t at, const void *piece, size_t size) {
    if (in->size + size > INPUT_MAX)
        return;
    memmove(in->bytes + at + size, in->bytes + at, in->size - at);
    memcpy(in->bytes + at, piece, size);
    in->size += size;
}

static void erase(input *in, size_t at, size_t most) {
    size_t size = most < in->size - at ? most : in->size - at;
    in->size -= size;
    memmove(in->bytes + at, in->bytes + at + size, in->size - at);
}

static size_t line_start(const input *in, size_t at) {
    while (at && in->bytes[at - 1] != '\n')
        at--;
    return at;
}

/* Whole lines keep the input readable, so that what lies behind the parser is reached too. */
static void copy_line(input *in, const input *sample, size_t at) {
    size_t from = line_start(sample, below(sample->size));
    const uint8_t *end = memchr(sample->bytes + from, '\n', sample->size - from);
    if (end)
        insert(in, line_start(in, at), sample->bytes + from,
               (size_t)(end - sample->bytes) + 1 - from);
}

static void mutate(input *in, const input *sample) {
    static const char *const tokens[] = {
        ",",
        ";",
        "\"",
        "\r",
        "\n",
        " ",
        ".",
        "-",
        "%",
        ":",
        "=",
        "0",
        "9",
        "000",
        "G",
        "ms",
        "E+11",
        "\xFF\xFE",
        "\xEF\xBB\xBF",
        "\xC2\xA0",
        "18446744073709551615",
        "281474976710656",
    };
    const char *token = tokens[below(sizeof tokens / sizeof *tokens)];
    size_t at = below(in->size + 1);
    uint8_t byte = (uint8_t)below(256);
    switch (below(8)) {
    case 0:
        insert(in, at, &byte, 1);
        break;
    case 1:
        erase(in, at, 1 + below(12));
        break;
    case 2:
        erase(in, at, below(4) ? 1 : INPUT_MAX);
        break;
    case 3:
    case 4:
        insert(in, at, token, strlen(token));
        break;
    default:
        copy_line(in, sample, at);
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc > 3);
    srand48(strtol(argv[1], NULL, 10));
    for (int i = 3; i < argc; i++) {
        static input sample, in;
        FILE *file = fopen(argv[i], "r");
        REQUIRE(file && (sample.size = fread(sample.bytes, 1, INPUT_MAX, file)) && !fclose(file));
        for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
            in = sample;
            for (size_t count = 1 + below(10); count > 0; count--)
                mutate(&in, &sample);
            LLVMFuzzerTestOneInput(in.bytes, in.size);
        }
    }
    return 0;
}
