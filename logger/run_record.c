/* Encodes a run's record as a checksummed list of "key=value" strings, which hold any bytes. */
#include "logger/run_record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/board.h"
#include "common/buffer.h"
#include "common/checksum.h"
#include "common/prefix.h"
#include "common/resume.h"
#include "common/util.h"
#include "logger/catalog.h"
#include "logger/folder.h"
#include "logger/format.h"
#include "logger/process.h"

#define RUN_MAGIC UINT64_C(0x0a6e757274666b70) /* "pkftrun\n" */
/* Ten times what Linux lets a command and its environment take. */
#define MAX_RECORD_BYTES (64 * MIB)

struct run_header {
    uint64_t magic;
    uint64_t checksum; /* of the rest of the file */
    uint64_t version;
    uint64_t start_wall_ns;
};

/* NVIDIA_API_KEY, for one, is a password. */
static bool may_be_secret(const char *assignment)
{
    static const char *const words[] = {"KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (memmem(assignment, strcspn(assignment, "="), words[i], strlen(words[i])))
            return true;
    return false;
}

/* Of NVIDIA's own variables, only these bear on what a CUDA program computes or sees. */
static bool is_of_cuda(const char *assignment)
{
    return starts_with(assignment, "CUDA_") || starts_with(assignment, "NVIDIA_VISIBLE_DEVICES=") ||
           starts_with(assignment, "NVIDIA_TF32_OVERRIDE=");
}

bool catalog_records_setting(const char *assignment)
{
    if (!strchr(assignment, '=') || starts_with(assignment, RESUME_VARIABLE "=") ||
        starts_with(assignment, BOARD_VARIABLE "=") || starts_with(assignment, "PKFT_DIR=") ||
        starts_with(assignment, "PKFT_NAME="))
        return false;
    return (is_of_cuda(assignment) || starts_with(assignment, "PKFT_")) &&
           !may_be_secret(assignment);
}

static uint64_t content_checksum(const struct buffer *content)
{
    size_t start = offsetof(struct run_header, version);
    return checksum(content->bytes + start, content->length - start, 0);
}

static void append_field(struct buffer *content, const char *key, const char *value)
{
    buffer_printf(content, "%s=%s", key, value);
    buffer_append(content, "", 1);
}

static int encode(const struct run_record *record, struct buffer *content)
{
    struct run_header header = {RUN_MAGIC, 0, FORMAT_VERSION, record->start_wall_ns};
    buffer_append(content, &header, sizeof header);
    append_field(content, "leader", record->leader);
    append_field(content, "directory", record->working_directory);
    for (char **argument = record->command; *argument; argument++)
        append_field(content, "argument", *argument);
    for (char **assignment = record->environment; *assignment; assignment++)
        if (catalog_records_setting(*assignment))
            append_field(content, "setting", *assignment);
    if (content->failed)
        return -ENOMEM;
    header.checksum = content_checksum(content);
    memcpy(content->bytes, &header, sizeof header);
    return 0;
}

int run_record_write(struct storage *storage, const char *run_folder,
                     const struct run_record *record, struct error *error)
{
    char path[PATH_MAX];
    int status = path_format(path, error, "%s/" RUN_RECORD_FILE, run_folder);
    if (status < 0)
        return status;
    struct buffer content = {0};
    status = encode(record, &content) < 0
                 ? path_error(error, -ENOMEM, "write", path)
                 : storage_put_file(storage, path, content.bytes, content.length, error);
    buffer_release(&content);
    return status;
}

static int damaged(const char *path, struct error *error)
{
    return error_set(error, -EBADMSG,
                     "%s is damaged at offset 0: it is not a valid record of a run", path);
}

static int decode_fields(const char *bytes, size_t length, struct run_record *record)
{
    char **fields = strings_split(bytes, length, "");
    if (!fields)
        return -ENOMEM;
    record->leader = strdup(strings_value(fields, "leader"));
    record->working_directory = strdup(strings_value(fields, "directory"));
    record->command = strings_split(bytes, length, "argument=");
    record->environment = strings_split(bytes, length, "setting=");
    free(fields);
    if (record->leader && record->working_directory && record->command && record->environment)
        return 0;
    run_record_release(record);
    return -ENOMEM;
}

static int decode(const char *path, const struct buffer *content, struct run_record *record,
                  struct error *error)
{
    struct run_header header;
    if (content->length < sizeof header)
        return damaged(path, error);
    memcpy(&header, content->bytes, sizeof header);
    if (header.magic != RUN_MAGIC || header.checksum != content_checksum(content))
        return damaged(path, error);
    if (header.version > FORMAT_VERSION)
        return error_set(error, -ENOTSUP,
                         "%s is in log format %" PRIu64 ", and this pkft reads up to format %d; "
                         "use a newer pkft",
                         path, header.version, FORMAT_VERSION);
    if (decode_fields(content->bytes + sizeof header, content->length - sizeof header, record) < 0)
        return path_error(error, -ENOMEM, "read", path);
    record->start_wall_ns = header.start_wall_ns;
    return 0;
}

static int read_open_file(int fd, const char *path, struct run_record *record, struct error *error)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return path_error(error, -errno, "read", path);
    if (!S_ISREG(file.st_mode) || (uint64_t)file.st_size > MAX_RECORD_BYTES)
        return damaged(path, error);

    struct buffer content = {0};
    int status = buffer_read_fd(&content, fd);
    status = status < 0 ? path_error(error, status, "read", path)
                        : decode(path, &content, record, error);
    record->is_private =
        status == 0 && file.st_uid == geteuid() && !(file.st_mode & (S_IWGRP | S_IWOTH));
    buffer_release(&content);
    return status;
}

int run_record_read(const char *run_folder, struct run_record *record, struct error *error)
{
    char path[PATH_MAX];
    *record = (struct run_record){0};
    int status = path_format(path, error, "%s/" RUN_RECORD_FILE, run_folder);
    if (status < 0)
        return status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return path_error(error, -errno, "read", path);
    status = read_open_file(fd, path, record, error);
    close(fd);
    return status;
}

void run_record_release(struct run_record *record)
{
    free(record->leader);
    free(record->working_directory);
    free(record->command);
    free(record->environment);
    *record = (struct run_record){0};
}
