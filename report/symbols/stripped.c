#include "report/symbols/stripped.h"

#include <string.h>

#include "report/symbols/roles.h"

enum { LONGEST_ENTRY = 2048, LEA_SIZE = 7, CALL_SIZE = 5, NAME_SIZE = 32 };

typedef struct {
    const unsigned char *bytes;
    uint64_t start, size;
} function_code;

static function_code code_at(const elf_file *file, uint64_t address) {
    uint64_t start = 0, end = 0;
    if (!elf_file_function_at(file, address, &start, &end) || end - start > LONGEST_ENTRY)
        return (function_code){0};
    const unsigned char *bytes = elf_file_loaded(file, start, end - start);
    return (function_code){bytes, start, bytes ? end - start : 0};
}

static bool is_relative_lea(const unsigned char *code) {
    return (code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05;
}

bool stripped_is_runtime_entry(const elf_file *file, uint64_t address) {
    function_code code = code_at(file, address);
    for (uint64_t at = 0; at + LEA_SIZE <= code.size; at++) {
        if (!is_relative_lea(code.bytes + at))
            continue;
        int32_t distance = 0;
        memcpy(&distance, code.bytes + at + 3, sizeof distance);
        uint64_t target = code.start + at + LEA_SIZE + (uint64_t)distance;
        const char *text = (const char *)elf_file_loaded(file, target, NAME_SIZE);
        if (text && memchr(text, 0, NAME_SIZE) && is_runtime_entry(text))
            return true;
    }
    return false;
}

/* The size of a mov between registers and the frame, or 0 for any other instruction. */
static uint64_t move_size(const unsigned char *code) {
    uint64_t prefix = (code[0] & 0xf0) == 0x40;
    if (code[prefix] != 0x89 && code[prefix] != 0x8b)
        return 0;
    unsigned operands = code[prefix + 1];
    return operands >= 0xc0 ? prefix + 2 : (operands & 0xc7) == 0x45 ? prefix + 3 : 0;
}

bool stripped_is_forwarder(const elf_file *file, uint64_t address) {
    static const char landing_pad[] = "\xf3\x0f\x1e\xfa",
                      prologue[] = "\x55\x48\x89\xe5\x48\x83\xec";
    function_code code = code_at(file, address);
    if (code.size < sizeof landing_pad + sizeof prologue + CALL_SIZE)
        return false;
    uint64_t at = memcmp(code.bytes, landing_pad, 4) == 0 ? 4 : 0, call = code.size - 2 - CALL_SIZE;
    if (memcmp(code.bytes + at, prologue, sizeof prologue - 1) != 0)
        return false;
    at += sizeof prologue; /* the terminator stands for the frame's size */
    while (at < call && move_size(code.bytes + at))
        at += move_size(code.bytes + at);
    return at == call && code.bytes[at] == 0xe8 &&
           memcmp(code.bytes + at + CALL_SIZE, "\xc9\xc3", 2) == 0;
}
