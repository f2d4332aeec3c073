/* What these tests share: a folder of their own, a shell, and short ways to make modules. */
#ifndef PKFT_TESTS_PTXREWRITE_SUPPORT_H
#define PKFT_TESTS_PTXREWRITE_SUPPORT_H

#include <criterion/criterion.h>
#include <string.h>

#include "common/buffer.h"
#include "common/util.h"
#include "ptxrewrite/parser.h"

#define HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

/* A test runs in a fresh folder, which goes afterwards with all the text and modules made here. */
#define SUITE(name) TestSuite(name, .init = support_start, .fini = support_finish, .timeout = 300)
void support_start(void);
void support_finish(void);

#define ASSERT_CONTAINS(text, part)                                                                \
    cr_assert_not_null(strstr(text, part), "`%s` is not in:\n%s", part, text)

const char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
struct buffer read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t length);
void write_text(const char *path, const char *text);

struct outcome {
    int status;
    const char *out, *err;
};

/* The command finds pkft-ptx and the toolkit on its PATH, hand-written files in $DATA and built
 * ones in $BUILT. */
struct outcome shell(const char *command);
/* Requires success, and returns the standard output. */
const char *run(const char *command);

struct ptx_module *parse(const char *text);
const char *print(const struct ptx_module *module);

#endif
