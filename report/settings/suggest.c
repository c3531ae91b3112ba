/* Finds the setting that a misspelt name meant. Names are compared by the letters and pairs of
 * letters that they share, which forgives words in the wrong order as well as slips. */
#include "report/settings/table.h"

enum { LONGEST_NAME = 63, LEAST_LIKENESS = 500 };

/* The name is read as if it had an underscore at each end. */
static int letter_at(span name, size_t position) {
    return position && position <= name.length ? ascii_lower(name.start[position - 1]) : '_';
}

static bool same_run(span a, size_t in_a, span b, size_t in_b, bool pairs) {
    return letter_at(a, in_a + 1) == letter_at(b, in_b + 1) &&
           (!pairs || letter_at(a, in_a) == letter_at(b, in_b));
}

static size_t shared_runs(span a, span b, bool pairs) {
    uint64_t used = 0;
    for (size_t i = 0; i < a.length + pairs; i++) {
        size_t j = 0;
        while (j < b.length + pairs && ((used >> j & 1) || !same_run(a, i, b, j, pairs)))
            j++;
        if (j < b.length + pairs)
            used |= UINT64_C(1) << j;
    }
    return (size_t)__builtin_popcountll(used);
}

/* Dice's coefficient, in thousandths. */
static size_t likeness(span a, span b) {
    return 1000 * (shared_runs(a, b, false) + shared_runs(a, b, true)) / (a.length + b.length + 1);
}

const setting *setting_resembling(span name) {
    const setting *best = NULL;
    size_t best_likeness = LEAST_LIKENESS - 1;
    for (size_t i = 0; i < SETTING_COUNT && name.length <= LONGEST_NAME; i++) {
        size_t found = likeness(name, span_of(setting_table[i].name));
        if (found > best_likeness) {
            best = &setting_table[i];
            best_likeness = found;
        }
    }
    return best;
}
