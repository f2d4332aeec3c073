/* A bump allocator over a list of blocks, which grow with the arena so that a small module stays
 * small and a large one needs few calls to the system. */
#include "ptxrewrite/arena.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/util.h"

#define GROWTH 24
#define FIRST_BLOCK_BYTES (16 * KIB)
#define LARGEST_BLOCK_BYTES (16 * MIB)
#define HUGE_PAGE_BYTES (2 * MIB)

struct arena_block {
    struct arena_block *previous;
    size_t bytes;
    char pieces[];
};

void prefer_huge_pages(void *start, size_t bytes)
{
    uint64_t first = round_up((uintptr_t)start, HUGE_PAGE_BYTES);
    uint64_t end = round_down((uintptr_t)start + bytes, HUGE_PAGE_BYTES);
    if (first < end)
        madvise((void *)first, end - first, MADV_HUGEPAGE);
}

/* calloc might clear all of such a block, of which little may ever be used. */
static bool is_mapped(size_t bytes)
{
    return bytes >= 2 * HUGE_PAGE_BYTES;
}

static struct arena_block *new_block(size_t bytes)
{
    if (!is_mapped(bytes))
        return calloc(1, sizeof(struct arena_block) + bytes);
    void *block = mmap(NULL, sizeof(struct arena_block) + bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static bool add_block(struct arena *arena, size_t wanted)
{
    size_t usual = arena->blocks ? min_u64(GROWTH * arena->blocks->bytes, LARGEST_BLOCK_BYTES)
                                 : FIRST_BLOCK_BYTES;
    size_t bytes = max_u64(wanted, usual);
    struct arena_block *block = new_block(bytes);
    if (!block)
        return false;
    block->previous = arena->blocks;
    block->bytes = bytes;
    *arena = (struct arena){.blocks = block, .free = block->pieces, .free_bytes = bytes};

    prefer_huge_pages(arena->free, bytes);
    if (bytes >= wanted + 2 * HUGE_PAGE_BYTES)
        arena_take(arena, -(uintptr_t)arena->free % HUGE_PAGE_BYTES);
    return true;
}

void *arena_allocate_in_new_block(struct arena *arena, size_t bytes)
{
    if (bytes > PTRDIFF_MAX || !add_block(arena, round_up(bytes, ARENA_ALIGNMENT)))
        return NULL;
    return arena_take(arena, bytes);
}

char *arena_copy_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_allocate(arena, bytes);
    if (!text)
        return NULL;

    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *previous = arena->blocks->previous;
        if (is_mapped(arena->blocks->bytes))
            munmap(arena->blocks, sizeof *arena->blocks + arena->blocks->bytes);
        else
            free(arena->blocks);
        arena->blocks = previous;
    }
    *arena = (struct arena){0};
}
