#include "report/symbols/names.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "report/process.h"

#define ANONYMOUS "(anonymous namespace)::"

enum { LONGEST_KEPT_ARGUMENTS = 16 };

typedef char *demangler(const char *symbol, char *buffer, size_t *size, int *status);

typedef struct {
    char *text;
    size_t length;
} builder;

static demangler *demangle;

void names_prepare(void) {
    static bool tried;
    if (tried || !process_has_spare_memory())
        return;
    tried = true;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    demangle = (demangler *)dlsym(library ? library : RTLD_DEFAULT, "__cxa_demangle");
    if (!demangle)
        dlerror();
}

static void append(builder *name, const char *text, size_t length) {
    size_t room = NAME_SIZE_MAX - 1 - name->length, part = length < room ? length : room;
    memcpy(name->text + name->length, text, part);
    name->length += part;
    name->text[name->length] = '\0';
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static size_t word_length(const char *text) {
    return strcspn(text, " <>()[]{}:,*&");
}

/* The length of "operator<<" or the like at `text`, or 0. */
static size_t operator_length(const char *text) {
    if (!starts_with(text, "operator"))
        return 0;
    size_t length = sizeof "operator" - 1;
    if (starts_with(text + length, "()") || starts_with(text + length, "[]"))
        return length + 2;
    if (text[length] == ' ')
        return length + 1 + strcspn(text + length + 1, "(<");
    size_t signs = strspn(text + length, "<>=+-*/%&|^!~,");
    /* In "operator+<int>" the bracket opens the template's arguments. */
    if (signs > 1 && text[length + signs - 1] == '<' && !strchr("( ", text[length + signs]))
        signs--;
    return signs ? length + signs : 0;
}

static const char *past_brackets(const char *text, char open, char close) {
    size_t depth = 0;
    do
        depth += (size_t)((*text == open) - (*text == close));
    while (*++text && depth);
    return text;
}

/* Angle brackets are comparisons inside parentheses, between them, and in operators' names. */
static const char *past_template_arguments(const char *text) {
    size_t depth = 1;
    for (text++; *text && depth;) {
        size_t name = operator_length(text);
        if (*text == '(') {
            text = past_brackets(text, '(', ')');
            text += strspn(text, "<");
        } else {
            depth += (size_t)((*text == '<') - (*text == '>'));
            text += name ? name : 1;
        }
    }
    return text;
}

static const char *past_qualifiers(const char *text) {
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < sizeof qualifiers / sizeof *qualifiers; i++) {
        size_t length = strlen(qualifiers[i]);
        if (starts_with(text, qualifiers[i]) && !word_length(text + length))
            text += length;
    }
    return text;
}

static bool is_versioning_namespace(const char *text, size_t length) {
    bool is_cccl = (starts_with(text, "THRUST_") || starts_with(text, "CUB_")) &&
                   (memmem(text, length, "_SM_", 4) || memmem(text, length, "_NS", 3));
    return starts_with(text + length, "::") &&
           (is_cccl || starts_with(text, "__cxx11:") || starts_with(text, "__1:"));
}

static const char *copy_template_arguments(builder *name, const char *text) {
    const char *end = past_template_arguments(text);
    if (end - text <= LONGEST_KEPT_ARGUMENTS)
        append(name, text, (size_t)(end - text));
    else
        append(name, "<...>", 5);
    return end;
}

static const char *copy_word(builder *name, const char *text) {
    size_t length = operator_length(text);
    if (length) {
        append(name, text, length);
        return text + length + starts_with(text + length, " <");
    }
    length = starts_with(text, "{unnamed type") ? sizeof "{unnamed type" - 1 : word_length(text);
    if (is_versioning_namespace(text, length))
        return text + length + 2;
    length += !length;
    append(name, text, length);
    return text + length;
}

void name_shorten(const char *demangled, char name[NAME_SIZE_MAX]) {
    builder built = {name, 0};
    name[0] = '\0';
    for (const char *text = demangled; *text && !starts_with(text, " [clone");) {
        if (starts_with(text, ANONYMOUS)) {
            text += sizeof ANONYMOUS - 1;
        } else if (*text == '<') {
            text = copy_template_arguments(&built, text);
        } else if (*text == '(') {
            text = past_qualifiers(past_brackets(text, '(', ')'));
        } else if (*text == '[') {
            text = past_brackets(text, '[', ']');
        } else if (*text == ' ') {
            built.length = 0; /* all so far was the return type */
            text++;
        } else {
            text = copy_word(&built, text);
        }
    }
    if (!built.length)
        append(&built, demangled, strlen(demangled));
}

/* The leading scopes alone, which are enough to tell whose function it is. The demangler refuses
 * very long symbols, and may be missing. */
static void copy_scopes(builder *name, const char *symbol) {
    const char *text = symbol + 2;
    while (*text && strchr("ZNKVROL", *text))
        text++;
    bool is_nested = memchr(symbol, 'N', (size_t)(text - symbol));
    if (starts_with(text, "St")) {
        append(name, "std", 3);
        text += 2;
    }
    for (bool goes_on = true; goes_on && *text >= '1' && *text <= '9'; goes_on = is_nested) {
        char *word = NULL;
        size_t length = strtoul(text, &word, 10);
        length = strnlen(word, length);
        append(name, "::", name->length ? 2 : 0);
        append(name, word, length);
        text = word + length;
    }
    if (name->length && *text == 'I')
        append(name, "<...>", 5);
}

/* Cython writes a.bc.f as __pyx_f_1a_2bc_f, and may put a serial number before the last part. */
static void copy_cython_name(builder *name, const char *symbol) {
    const char *text = strchr(symbol + sizeof "__pyx_" - 1, '_') + 1;
    for (;;) {
        char *word = (char *)text;
        size_t length = *text >= '1' && *text <= '9' ? strtoul(text, &word, 10) : 0;
        text = word;
        if (length >= strlen(word) || strspn(word, "_") >= length || word[length] != '_' ||
            !word[length + 1])
            break;
        append(name, word, length);
        append(name, ".", 1);
        text += length + 1;
    }
    append(name, text, strcspn(text, "."));
}

static void name_cython_in_place(char name[NAME_SIZE_MAX]) {
    if (!starts_with(name, "__pyx_f_") && !starts_with(name, "__pyx_pf_") &&
        !starts_with(name, "__pyx_pw_"))
        return;
    char symbol[NAME_SIZE_MAX];
    memcpy(symbol, name, strlen(name) + 1);
    copy_cython_name(&(builder){name, 0}, symbol);
}

void name_from_symbol(const char *symbol, char name[NAME_SIZE_MAX]) {
    builder built = {name, 0};
    if (starts_with(symbol, "_Z")) {
        names_prepare();
        int status = 0;
        char *demangled = demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
        if (demangled) {
            name_shorten(demangled, name);
            free(demangled);
            name_cython_in_place(name);
            return;
        }
        copy_scopes(&built, symbol);
    }
    if (!built.length) /* less "@VERSION" and the optimiser's ".cold" or ".part.0" */
        append(&built, symbol, *symbol ? 1 + strcspn(symbol + 1, "@.") : 0);
    name_cython_in_place(name);
}
