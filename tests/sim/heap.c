#include "tests/sim/heap.h"

#include <fcntl.h>
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/sim/driver.h"

enum { GAPS_TRIED = 16 };

struct gap {
    range span;
    gap *next, **link;
};

static unsigned bin_of(uint64_t size) {
    return 63 - (unsigned)__builtin_clzll(size);
}

static void bin_add(heap *memory, gap *entry) {
    entry->link = &memory->bins[bin_of(entry->span.size)];
    entry->next = *entry->link;
    if (entry->next)
        entry->next->link = &entry->next;
    *entry->link = entry;
}

static void bin_remove(gap *entry) {
    *entry->link = entry->next;
    if (entry->next)
        entry->next->link = entry->link;
}

static void gap_add(heap *memory, range span) {
    gap *entry = allocate(sizeof *entry);
    entry->span = span;
    require(tsearch(entry, &memory->gaps, compare_ranges), "tsearch");
    bin_add(memory, entry);
}

static void gap_remove(heap *memory, gap *entry) {
    bin_remove(entry);
    tdelete(entry, &memory->gaps, compare_ranges);
    free(entry);
}

static uint64_t reserve_aligned(uint64_t size) {
    uint64_t slack = 2 * MIB;
    char *area =
        mmap(NULL, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(area != MAP_FAILED, "reserving addresses");
    uint64_t lead = round_up((uintptr_t)area, slack) - (uintptr_t)area;
    if (lead)
        munmap(area, lead);
    munmap(area + lead + size, slack - lead);
    return (uintptr_t)area + lead;
}

void heap_open(heap *memory, uint64_t size, uint64_t granule) {
    size = round_up(size, granule);
    *memory = (heap){.base = reserve_aligned(size), .size = size, .granule = granule};
    memory->file = memfd_create("simulated-gpu", MFD_CLOEXEC);
    require(memory->file >= 0 && ftruncate(memory->file, (off_t)size) == 0, "memfd_create");
    void *mapped = mmap(as_pointer(memory->base), size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED | MAP_NORESERVE, memory->file, 0);
    require(mapped != MAP_FAILED, "mapping a heap");
    madvise(mapped, size, MADV_DONTDUMP);
    memory->users = allocate(size / granule * sizeof *memory->users);
    memory->dirty = allocate(size / granule * sizeof *memory->dirty);
    gap_add(memory, (range){memory->base, size});
}

void heap_close(heap *memory) {
    tdestroy(memory->gaps, free);
    free(memory->users);
    free(memory->dirty);
    munmap(as_pointer(memory->base), memory->size);
    close(memory->file);
}

static uint64_t granule_of(const heap *memory, uint64_t address) {
    return (address - memory->base) / memory->granule;
}

static gap *good_fit(const heap *memory, uint64_t size) {
    for (unsigned bin = bin_of(size); bin < 64; bin++) {
        gap *best = NULL, *entry = memory->bins[bin];
        for (int tried = 0; entry && tried < GAPS_TRIED; entry = entry->next, tried++)
            if (entry->span.size >= size && (!best || entry->span.size < best->span.size))
                best = entry;
        if (best)
            return best;
    }
    return NULL;
}

uint64_t heap_take(heap *memory, uint64_t size) {
    gap *entry = good_fit(memory, size);
    if (!entry)
        return 0;
    uint64_t address = entry->span.start;
    if (entry->span.size == size) {
        gap_remove(memory, entry);
    } else {
        bin_remove(entry);
        entry->span = (range){address + size, entry->span.size - size};
        bin_add(memory, entry);
    }
    uint64_t last = granule_of(memory, address + size - 1);
    for (uint64_t i = granule_of(memory, address); i <= last; i++) {
        memory->dirty[i] = true;
        if (memory->users[i]++ == 0)
            memory->busy_bytes += memory->granule;
    }
    return address;
}

static void absorb_gap_at(heap *memory, range *span, uint64_t address) {
    gap *neighbour = find_range(&memory->gaps, address);
    if (!neighbour)
        return;
    span->start = smaller(span->start, neighbour->span.start);
    span->size += neighbour->span.size;
    gap_remove(memory, neighbour);
}

void heap_give(heap *memory, uint64_t address, uint64_t size) {
    uint64_t last = granule_of(memory, address + size - 1);
    for (uint64_t i = granule_of(memory, address); i <= last; i++)
        if (--memory->users[i] == 0)
            memory->busy_bytes -= memory->granule;
    range span = {address, size};
    absorb_gap_at(memory, &span, address - 1);
    absorb_gap_at(memory, &span, address + size);
    gap_add(memory, span);
}

void heap_wipe(heap *memory, uint64_t address, uint64_t size) {
    uint64_t end = granule_of(memory, address + size - 1) + 1;
    for (uint64_t i = granule_of(memory, address); i < end; i++) {
        uint64_t first = i;
        for (; i < end && memory->dirty[i] && !memory->users[i]; i++)
            memory->dirty[i] = false;
        if (i > first)
            fallocate(memory->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)(first * memory->granule), (off_t)((i - first) * memory->granule));
    }
}
