#include "report/escape.h"

#include <string.h>

character character_at(const char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    character lone = {bytes[0], 1, bytes[0] < 0x80};
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return lone;
    unsigned size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (unsigned i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return lone;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return lone;
    return (character){code, size, true};
}

bool character_is_printable(character given) {
    uint32_t code = given.code;
    bool is_control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    bool is_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return given.is_valid && !is_control && !is_layout;
}

size_t escape_next(const char **text, char out[ESCAPED_CHARACTER_MAX]) {
    const unsigned char *bytes = (const unsigned char *)*text;
    character next = character_at(*text);
    *text += next.size;
    if (character_is_printable(next)) {
        memcpy(out, bytes, next.size);
        return next.size;
    }
    size_t length = 0;
    for (unsigned i = 0; i < next.size; i++) {
        out[length++] = '\\';
        out[length++] = 'x';
        out[length++] = "0123456789abcdef"[bytes[i] >> 4];
        out[length++] = "0123456789abcdef"[bytes[i] & 15];
    }
    return length;
}
