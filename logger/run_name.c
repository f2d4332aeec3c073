/* Derives, checks and parses the names of runs. */
#include "logger/run_name.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/util.h"
#include "logger/process.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool is_script(const char *argument)
{
    const char *suffix = strrchr(argument, '.');
    return suffix && (strcmp(suffix, ".py") == 0 || strcmp(suffix, ".sh") == 0);
}

static const char *main_argument(char *const *command)
{
    if (!command[0])
        return "";
    char *const *operand = command + 1;
    while (*operand && **operand == '-')
        operand++;
    return *operand && is_script(*operand) && !is_script(command[0]) ? *operand : command[0];
}

void command_label(char *const *command, char label[LABEL_BYTES])
{
    const char *name = basename(main_argument(command));
    name += strcspn(name, WORD_CHARACTERS);
    snprintf(label, LABEL_BYTES, "%s", *name ? name : "program");
    for (char *character = label; *character; character++)
        if (!strchr(WORD_CHARACTERS ".-", *character))
            *character = '_';
}

static uint64_t hash_string(const char *string, uint64_t seed)
{
    return checksum(string, strlen(string) + 1, seed);
}

void catalog_default_name(char *const *command, const char *working_directory,
                          char *const *environment, char name[RUN_NAME_BYTES])
{
    static const char *const job_variables[] = {"SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID",
                                                "SLURM_ARRAY_TASK_ID"};
    uint64_t hash = hash_string(working_directory, 0);
    for (size_t i = 0; i < COUNT_OF(job_variables); i++)
        hash = hash_string(strings_value(environment, job_variables[i]), hash);
    for (char *const *argument = command; *argument; argument++)
        hash = hash_string(*argument, hash);

    char label[LABEL_BYTES];
    command_label(command, label);
    /* 48 bits, as two jobs with one name would resume each other and a directory may hold many. */
    snprintf(name, RUN_NAME_BYTES, "%s-%012" PRIx64, label, hash >> 16);
}

int catalog_check_name(const char *name, struct error *error)
{
    if (settings_is_name(name))
        return 0;
    return error_set(error, -EINVAL,
                     "\"%.300s\" cannot name a run: a name has 1 to %d bytes, no slash, no control "
                     "character and no leading dot",
                     name, RUN_NAME_BYTES - 1);
}

bool run_folder_parse(const char *folder_name, char name[RUN_NAME_BYTES], uint64_t *ordinal)
{
    const char *dot = strrchr(folder_name, '.');
    if (!dot || dot - folder_name >= RUN_NAME_BYTES)
        return false;
    size_t digits = strspn(dot + 1, DIGITS);
    if (digits == 0 || digits > 18 || dot[1] == '0' || dot[1 + digits] != '\0')
        return false;
    *ordinal = strtoull(dot + 1, NULL, 10);
    snprintf(name, RUN_NAME_BYTES, "%.*s", (int)(dot - folder_name), folder_name);
    return true;
}
