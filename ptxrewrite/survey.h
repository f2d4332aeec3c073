/* Everything that pkft concludes about an image on one kind of GPU: its kernels and variables,
 * which kernels can have a twin, and the PTX to build the twins from. */
#ifndef PKFT_PTXREWRITE_SURVEY_H
#define PKFT_PTXREWRITE_SURVEY_H

#include "common/pause.h"
#include "ptxrewrite/arguments.h"
#include "ptxrewrite/cards.h"
#include "ptxrewrite/cubin.h"
#include "ptxrewrite/verdicts.h"

/* What resumable.h finds. */
struct resumption {
    const char *obstacle; /* NULL, or why it cannot be resumed; a phrase as in a verdict */
    const char *text;     /* a module with its resumable twin */
    struct pause_layout layout;
    /* The words of its arguments that may be other addresses when it resumes. */
    const struct ptx_parameter_slot *movable;
    uint32_t movable_count;
    bool keeps_loaded_pointer; /* so what that points at must not move */
};

struct kernel {
    const char *name;
    uint32_t parameter_count;
    const struct ptx_parameter_slot *parameters;
    struct argument_ranges read;
    struct verdict verdict;
    struct resumption resumption;
    const struct ptx_function *function; /* set wherever verdict.opaque is not */
};

struct survey {
    const struct image_part *loaded; /* what the driver would load */
    uint32_t architecture;           /* of the GPU */
    ARRAY(struct kernel) kernels;
    variable_list variables;
    struct ptx_module *module; /* NULL if no PTX was read */
    struct cubin cubin;        /* empty unless machine code is loaded */
    struct arena arena;
};

/* Judges the part of `image` that would be loaded. For bare PTX an architecture of 0 stands for its
 * own target. 0, -EBADMSG or -ENOMEM. Release the survey whatever the result. */
int survey_take(struct survey *survey, const struct image *image, const struct image_part *loaded,
                uint32_t architecture, struct error *error);
void survey_release(struct survey *survey);

size_t survey_count_tracked(const struct survey *survey);

/* Appends a module with the twin of each tracked kernel, or nothing if there is none. It changes
 * the survey's module, so it is called once. 0 or -ENOMEM. */
int survey_build_twins(struct survey *survey, const struct card_table *table, struct buffer *out);

#endif
