/* Memory that is handed out in small pieces and released all at once. A zeroed arena is empty. */
#ifndef PKFT_PTXREWRITE_ARENA_H
#define PKFT_PTXREWRITE_ARENA_H

#include <stddef.h>
#include <string.h>

struct arena {
    struct arena_block *blocks;
    char *free;
    size_t free_bytes;
};

enum {
    ARENA_ALIGNMENT = 8
};

/* The two ways of arena_allocate(). */
void *arena_allocate_in_new_block(struct arena *arena, size_t bytes);

static inline void *arena_take(struct arena *arena, size_t bytes)
{
    char *piece = arena->free;
    bytes = (bytes + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
    arena->free += bytes;
    arena->free_bytes -= bytes;
    return piece;
}

/* Each returns NULL when memory runs out. Pieces are zeroed and aligned. */
static inline void *arena_allocate(struct arena *arena, size_t bytes)
{
    return bytes < arena->free_bytes ? arena_take(arena, bytes)
                                     : arena_allocate_in_new_block(arena, bytes);
}

static inline void *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    void *copy = arena_allocate(arena, length);
    return copy && length ? memcpy(copy, bytes, length) : copy;
}

/* Adds a NUL. */
char *arena_copy_text(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void arena_release(struct arena *arena);

/* For fresh memory. A third of a large module's time would go in page faults. */
void prefer_huge_pages(void *start, size_t bytes);

#endif
