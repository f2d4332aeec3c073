/* Follows each link from its creation to its output. */
#include "shim/kernels/links.h"

#include <stdlib.h>

struct link {
    struct image settings; /* only its options */
    struct image *ptx;
    unsigned inputs;
};

void links_create(struct links *links, CUlinkState state, struct jit_options options)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link || map_put(&links->open, (uintptr_t)state, link) < 0) {
        free(link);
        return;
    }
    image_add_options(&link->settings, options);
}

void links_add(struct links *links, CUlinkState state, struct image *ptx,
               struct jit_options options)
{
    struct link *link = map_get(&links->open, (uintptr_t)state);
    if (!link || link->inputs++) {
        image_release(ptx);
        return;
    }
    link->ptx = ptx;
    image_add_options(ptx,
                      (struct jit_options){link->settings.option_count, link->settings.option_names,
                                           link->settings.option_values});
    image_add_options(ptx, options);
}

void links_complete(struct links *links, CUlinkState state, const void *output)
{
    struct link *link = map_get(&links->open, (uintptr_t)state);
    struct image *linked = link && link->ptx && link->inputs == 1 ? image_keep(output, true) : NULL;
    if (linked && !map_get(&links->sources, image_id(linked)) &&
        map_put(&links->sources, image_id(linked), link->ptx) == 0)
        image_retain(link->ptx);
    image_release(linked);
}

void links_destroy(struct links *links, CUlinkState state)
{
    struct link *link = map_remove(&links->open, (uintptr_t)state);
    if (link)
        image_release(link->ptx);
    free(link);
}

struct image *links_source_of(const struct links *links, struct image *image)
{
    struct image *source =
        image && links->sources.count ? map_get(&links->sources, image_id(image)) : NULL;
    if (!source)
        return image;
    image_release(image);
    return image_retain(source);
}
