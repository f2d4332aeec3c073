/* The helpers of support.h. */
#include "tests/unit/ptxrewrite/support.h"

#include <ftw.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/array.h"
#include "ptxrewrite/printer.h"

static char *folder;
static ARRAY(char *) texts;
static ARRAY(struct ptx_module *) modules;

static char *keep(char *text)
{
    cr_assert_eq(ARRAY_PUSH(&texts, text), 0);
    return text;
}

const char *format(const char *pattern, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    cr_assert_geq(length, 0);
    return keep(text);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    cr_assert_not_null(value, "%s is not set; run this test through `make check`", name);
    return value;
}

void support_start(void)
{
    const char *temporary = getenv("TMPDIR");
    folder = keep(strdup(format("%s/pkft-ptx-test-XXXXXX", temporary ? temporary : "/tmp")));
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    setenv("DATA", format("%s/tests/unit/ptxrewrite", setting("TEST_SRCDIR")), 1);
    setenv("BUILT", format("%s/tests/unit/ptxrewrite", setting("TEST_BUILDDIR")), 1);
    setenv(
        "PATH",
        format("%s/bin:%s/bin:%s", setting("TEST_BUILDDIR"), setting("CUDA_ROOT"), setting("PATH")),
        1);
    setenv("HOME", folder, 1);
    unsetenv("XDG_CACHE_HOME");
    unsetenv("CUDA_FORCE_PTX_JIT");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void support_finish(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    for (size_t i = 0; i < texts.count; i++)
        free(texts.items[i]);
    for (size_t i = 0; i < modules.count; i++)
        ptx_module_release(modules.items[i]);
    free(texts.items);
    free(modules.items);
}

struct buffer read_file(const char *path)
{
    struct buffer contents = {0};
    cr_assert_eq(buffer_read_file(&contents, path), 0, "cannot read %s", path);
    keep(contents.bytes);
    return contents;
}

void write_file(const char *path, const void *bytes, size_t length)
{
    FILE *file = fopen(path, "w");
    cr_assert(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}

void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

struct outcome shell(const char *command)
{
    const char *arguments[] = {"sh", "-c", format("(%s) </dev/null >.out 2>.err", command), NULL};
    pid_t child;
    int status;
    cr_assert_eq(posix_spawn(&child, "/bin/sh", NULL, NULL, (char **)arguments, environ), 0);
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFEXITED(status));
    return (struct outcome){WEXITSTATUS(status), read_file(".out").bytes, read_file(".err").bytes};
}

const char *run(const char *command)
{
    struct outcome outcome = shell(command);
    cr_assert_eq(outcome.status, 0, "`%s` ended with %d:\n%s", command, outcome.status,
                 outcome.err);
    return outcome.out;
}

struct ptx_module *parse(const char *text)
{
    struct ptx_module *module;
    struct error error;
    cr_assert_eq(ptx_parse(text, strlen(text), &module, &error), 0, "%s, in:\n%s", error.text,
                 text);
    cr_assert_eq(ARRAY_PUSH(&modules, module), 0);
    return module;
}

const char *print(const struct ptx_module *module)
{
    struct buffer text = {0};
    cr_assert_eq(ptx_print(module, &text), 0);
    return keep(text.bytes);
}
