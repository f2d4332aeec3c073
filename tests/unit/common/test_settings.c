/* The PKFT_ settings: their defaults, their values, and how a bad one is reported. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/settings.h"
#include "common/util.h"

static struct settings settings;
static struct error error;

static void empty_environment(void)
{
    clearenv();
}

TestSuite(settings, .init = empty_environment, .timeout = 30);

Test(settings, unset_and_empty_mean_the_default)
{
    setenv("PKFT_DIR", "", 1);
    setenv("PKFT_INTERVAL", "", 1);
    cr_assert_eq(settings_read(&settings, &error), 0);
    cr_expect_str_eq(settings.dir, "pkft-log");
    cr_expect_null(settings.name);
    cr_expect_eq(settings.interval_ns, 1000000000);
    cr_expect_eq(settings.interval_launches, 0);
    cr_expect_eq(settings.budget_millionths, 20000);
    cr_expect_eq(settings.max_interval_ns, 600000000000);
    cr_expect_eq(settings.track, TRACK_AUTO);
    cr_expect_eq(settings.on_loss, ON_LOSS_WARN);
}

Test(settings, each_variable_reaches_its_field)
{
    setenv("PKFT_DIR", "/données/my logs", 1);
    setenv("PKFT_NAME", "run 1.a", 1);
    setenv("PKFT_MODE", "Replay", 1);
    setenv("PKFT_INTERVAL", "250 ms", 1);
    setenv("PKFT_BUDGET", "100%", 1);
    setenv("PKFT_MAX_INTERVAL", "30s", 1);
    setenv("PKFT_STAGING", "64KiB", 1);
    setenv("PKFT_TRACK", " AUDIT ", 1);
    setenv("PKFT_ON_LOSS", "exit", 1);
    cr_assert_eq(settings_read(&settings, &error), 0, "%s", error.text);
    cr_expect_str_eq(settings.dir, "/données/my logs");
    cr_expect_str_eq(settings.name, "run 1.a");
    cr_expect_eq(settings.interval_ns, 250000000);
    cr_expect_eq(settings.budget_millionths, 1000000);
    cr_expect_eq(settings.max_interval_ns, 30000000000);
    cr_expect_eq(settings.staging_bytes, 65536);
    cr_expect_eq(settings.track, TRACK_AUDIT);
    cr_expect_eq(settings.on_loss, ON_LOSS_EXIT);
}

Test(settings, an_interval_may_count_launches)
{
    setenv("PKFT_INTERVAL", "10launches", 1);
    cr_assert_eq(settings_read(&settings, &error), 0);
    cr_expect_eq(settings.interval_launches, 10);
    setenv("PKFT_INTERVAL", "3 safepoints", 1);
    cr_assert_eq(settings_read(&settings, &error), 0);
    cr_expect_eq(settings.interval_safepoints, 3);
    cr_expect_eq(settings.interval_launches, 0);
}

Test(settings, only_a_given_maximum_shortens_a_long_interval)
{
    setenv("PKFT_INTERVAL", "1h", 1);
    cr_assert_eq(settings_read(&settings, &error), 0);
    cr_expect_eq(settings.max_interval_ns, settings.interval_ns);
    setenv("PKFT_MAX_INTERVAL", "1s", 1);
    cr_assert_eq(settings_read(&settings, &error), 0);
    cr_expect_eq(settings.max_interval_ns, 1000000000);
}

Test(settings, a_bad_value_is_named_with_the_accepted_forms)
{
    static const struct {
        const char *name, *value, *hint;
    } cases[] = {
        {"PKFT_NAME", "a/b", "no slash"},           {"PKFT_NAME", "..", "no leading dot"},
        {"PKFT_MODE", "rewind", "replay"},          {"PKFT_INTERVAL", "5", "250ms"},
        {"PKFT_INTERVAL", "0launches", "10la"},     {"PKFT_BUDGET", "0%", "above 0%"},
        {"PKFT_BUDGET", "100.1%", "100%"},          {"PKFT_MAX_INTERVAL", "never", "10min"},
        {"PKFT_STAGING", "65535", "64KiB"},         {"PKFT_STAGING", "1025G", "1TiB"},
        {"PKFT_DIR", "a\rB=1", "one line"},         {"PKFT_TRACK", "scanner", "audit"},
        {"PKFT_ON_LOSS", "ignore", "warn or exit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv(cases[i].name, cases[i].value, 1);
        cr_assert_eq(settings_read(&settings, &error), -EINVAL, "%s", cases[i].value);
        cr_expect(strstr(error.text, cases[i].name) && strstr(error.text, cases[i].value) &&
                      strstr(error.text, cases[i].hint),
                  "%s", error.text);
        unsetenv(cases[i].name);
    }
}

Test(settings, a_name_has_at_most_200_bytes)
{
    char name[202] = "";
    memset(name, 'n', 200);
    setenv("PKFT_NAME", name, 1);
    cr_expect_eq(settings_read(&settings, &error), 0);
    name[200] = 'n';
    setenv("PKFT_NAME", name, 1);
    cr_expect_eq(settings_read(&settings, &error), -EINVAL);
}

Test(settings, the_others_are_read_after_a_bad_one)
{
    setenv("PKFT_INTERVAL", "soon", 1);
    setenv("PKFT_ON_LOSS", "exit", 1);
    cr_expect_eq(settings_read(&settings, &error), -EINVAL);
    cr_expect_eq(settings.on_loss, ON_LOSS_EXIT);
}

Test(settings, blanks_and_quotes_around_a_value_are_dropped)
{
    setenv("HOME", "/home/zoé", 1);
    setenv("PKFT_DIR", "~/my logs \r", 1);
    setenv("PKFT_NAME", " 'run 1' ", 1);
    setenv("PKFT_TAPE_MAX", "\"2gb\"", 1);
    setenv("PKFT_KEEP", " ", 1);
    cr_assert_eq(settings_read(&settings, &error), 0, "%s", error.text);
    cr_expect_str_eq(settings.dir, "/home/zoé/my logs");
    cr_expect_str_eq(settings.name, "run 1");
    cr_expect_eq(settings.tape_max_bytes, 2 * GIB);
    cr_expect_eq(settings.keep_epochs, 2);
}

Test(settings, every_bad_value_is_named_at_once)
{
    setenv("PKFT_KEEP", "0", 1);
    setenv("PKFT_BUDGET", "0.02", 1);
    cr_expect_eq(settings_read(&settings, &error), -EINVAL);
    cr_expect(strstr(error.text, "PKFT_KEEP") && strstr(error.text, "PKFT_BUDGET"));
}
