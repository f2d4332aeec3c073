/* Escaping and quoting of text that came from the program. */
#include "restore/text.h"
#include "tests/unit/restore/harness.h"

TOOL_SUITE(text);

static const char *converted(void (*append)(struct buffer *, const char *), const char *text)
{
    struct buffer out = {0};
    append(&out, text);
    const char *copy = formatted("%s", out.bytes);
    buffer_release(&out);
    return copy;
}

Test(text, what_could_steer_a_terminal_is_escaped)
{
    cr_expect_str_eq(converted(text_append_inert, ""), "");
    cr_expect_str_eq(converted(text_append_inert, "é漢😀\\"), "é漢😀\\");
    cr_expect_str_eq(converted(text_append_inert, "\033[2J\n\177"), "\\x1b[2J\\x0a\\x7f");
    cr_expect_str_eq(converted(text_append_inert, "\xc2\x9b \x9b"), "\\xc2\\x9b \\x9b");
    cr_expect_str_eq(converted(text_append_inert, "\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
}

Test(text, each_byte_of_bad_utf8_is_replaced)
{
    cr_expect_str_eq(converted(text_append_utf8, "\n\xf4\x8f\xbf\xbf"), "\n\xf4\x8f\xbf\xbf");
    cr_expect_str_eq(converted(text_append_utf8, "\xc0\xaf"), "��", "overlong");
    cr_expect_str_eq(converted(text_append_utf8, "\xe0\x9f\xbf"), "���", "overlong");
    cr_expect_str_eq(converted(text_append_utf8, "\xed\xa0\x80"), "���", "a surrogate");
    cr_expect_str_eq(converted(text_append_utf8, "\xf4\x90\x80\x80"), "����", "past U+10FFFF");
    cr_expect_str_eq(converted(text_append_utf8, "x\xe6\xbc"), "x��", "cut short");
}

Test(text, bash_reads_a_quoted_command_back)
{
    struct buffer command = {0};
    text_append_command(
        &command, WORDS("printf", "<%s>", "", "a b", "it's \\n", "$HOME;*", "é", "\033b\n\xff"));
    EXPECT_NOT_IN(command.bytes, "\033");
    cr_expect_str_eq(RUN("/bin/bash", "-c", command.bytes).out,
                     "<><a b><it's \\n><$HOME;*><é><\033b\n\xff>");
    buffer_release(&command);
}
