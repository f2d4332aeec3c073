/* A bump allocator over a list of blocks, which grow with the arena so that a small module stays
 * small and a large one needs few calls to the system. */
#include "ptxrewrite/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

#define FIRST_BLOCK_BYTES (16 * KIB)
#define LARGEST_BLOCK_BYTES (4 * MIB)

struct arena_block {
    struct arena_block *previous;
    size_t bytes;
    char pieces[];
};

static char *add_block(struct arena *arena, size_t wanted)
{
    size_t usual =
        arena->blocks ? min_u64(2 * arena->blocks->bytes, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
    size_t bytes = max_u64(wanted, usual);
    struct arena_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->previous = arena->blocks;
    block->bytes = bytes;
    *arena = (struct arena){.blocks = block, .free = block->pieces, .free_bytes = bytes};
    return arena->free;
}

void *arena_allocate(struct arena *arena, size_t bytes)
{
    if (bytes > PTRDIFF_MAX)
        return NULL;
    bytes = round_up(bytes, sizeof(uint64_t));
    char *piece = arena->free && bytes <= arena->free_bytes ? arena->free : add_block(arena, bytes);
    if (piece) {
        arena->free += bytes;
        arena->free_bytes -= bytes;
    }
    return piece;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    void *copy = arena_allocate(arena, length);
    return copy && length ? memcpy(copy, bytes, length) : copy;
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
        free(arena->blocks);
        arena->blocks = previous;
    }
    *arena = (struct arena){0};
}
