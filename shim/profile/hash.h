/* Multiplicative hashing: use the top bits. */
#ifndef POOLSHIM_HASH_H
#define POOLSHIM_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    return ((hash << 32 | hash >> 32) ^ value) * UINT64_C(0x9E3779B97F4A7C15);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done,
               size - done < sizeof word ? size - done : sizeof word);
        hash = hash_mix(hash, word);
    }
    return hash;
}

#endif
