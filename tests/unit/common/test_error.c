/* Error descriptions, the exit codes that scripts rely on, and messages on stderr. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"
#include "common/message.h"

TestSuite(error, .timeout = 30);

Test(error, context_can_wrap_the_errors_own_text)
{
    struct error error;
    cr_expect_eq(error_set(&error, -EIO, "offset %d", 12), -EIO);
    cr_expect_eq(error_set(&error, -EBADMSG, "file: %s: bad", error.text), -EBADMSG);
    cr_expect_str_eq(error.text, "file: offset 12: bad");
    cr_expect_eq(error_set(NULL, -EIO, "unheard"), -EIO);
}

Test(error, a_long_description_is_cut)
{
    struct error error;
    error_set(&error, -EIO, "%5000d", 1);
    cr_expect_eq(strlen(error.text), sizeof error.text - 1);
}

Test(error, exit_codes_have_their_documented_numbers)
{
    cr_expect_eq(exit_code_for(-EINVAL), 64);
    cr_expect_eq(exit_code_for(-EBADMSG), 65);
    cr_expect_eq(exit_code_for(-ENOENT), 66);
    cr_expect_eq(exit_code_for(-ENODEV), 69);
    cr_expect_eq(exit_code_for(-ENOTSUP), 69);
    cr_expect_eq(exit_code_for(-ENOMEM), 69);
    cr_expect_eq(exit_code_for(-ENOSPC), 74);
    cr_expect_eq(exit_code_for(-EACCES), 74);
    cr_expect_eq(exit_code_for(-EBUSY), 75);
    cr_expect_eq(exit_code_for(-EILSEQ), 76);
}

static const char *printed_for(const char *text)
{
    static char printed[8192];
    int saved = dup(STDERR_FILENO);
    int file = memfd_create("stderr", 0);
    dup2(file, STDERR_FILENO);
    message("%s", text);
    dup2(saved, STDERR_FILENO);
    ssize_t length = pread(file, printed, sizeof printed - 1, 0);
    cr_assert_gt(length, 0);
    printed[length] = '\0';
    return printed;
}

Test(error, a_message_is_one_inert_line)
{
    cr_expect_str_eq(printed_for("a\nb\033[2J\177é"), "pkft: a?b?[2J?é\n");
    message_set_program("pkft-run");
    cr_expect_str_eq(printed_for("hello"), "pkft-run: hello\n");
}

Test(error, an_overlong_message_still_ends_its_line)
{
    char text[5000] = "";
    memset(text, 'x', sizeof text - 1);
    cr_expect_str_eq(strrchr(printed_for(text), 'x'), "x\n");
}

Test(error, a_message_keeps_errno_when_stderr_is_closed)
{
    int saved = dup(STDERR_FILENO);
    close(STDERR_FILENO);
    errno = EDOM;
    message("unheard");
    int after = errno;
    dup2(saved, STDERR_FILENO);
    cr_expect_eq(after, EDOM);
}
