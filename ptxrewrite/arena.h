/* Memory that is handed out in small pieces and released all at once. A zeroed arena is empty. */
#ifndef PKFT_PTXREWRITE_ARENA_H
#define PKFT_PTXREWRITE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *free;
    size_t free_bytes;
};

/* Each returns NULL when memory runs out. Pieces are zeroed, and aligned to 8 bytes. */
void *arena_allocate(struct arena *arena, size_t bytes);
void *arena_copy(struct arena *arena, const void *bytes, size_t length);
/* Adds a NUL. */
char *arena_copy_text(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void arena_release(struct arena *arena);

#endif
