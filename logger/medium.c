/* Tells what a log's storage survives, from the kind of its file system. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "logger/folder.h"
#include "logger/reader.h"

static const struct log_medium disk = {"disk", "a crash, a reboot and a power failure"};
static const struct log_medium memory = {
    "memory", "a crash of the program or the daemon, but not a reboot or a power failure"};
static const struct log_medium dax = {
    "dax", "a crash of the program or the daemon, and a power failure if the memory is persistent"};
static const struct log_medium shared = {
    "shared", "a crash, a reboot, a power failure and the loss of this host"};

static bool is_shared(uint32_t type)
{
    static const uint32_t types[] = {
        NFS_SUPER_MAGIC,         0x00c36400 /* Ceph */,   0xff534d42 /* CIFS */,
        0xfe534d42 /* SMB2 */,   0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */,
        0x19830326 /* BeeGFS */,
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i] == type)
            return true;
    return false;
}

/* Only regular files report DAX for themselves, so the mount's options are asked. */
static bool is_mounted_with_dax(dev_t device)
{
    char wanted[32];
    snprintf(wanted, sizeof wanted, "%u:%u", major(device), minor(device));
    struct buffer mounts = {0};
    bool found = false;
    char *rest = buffer_read_file(&mounts, "/proc/self/mountinfo") == 0 ? mounts.bytes : NULL;
    while (rest && !found) {
        char *line = strsep(&rest, "\n"), mounted[32];
        const char *options = strrchr(line, ' ');
        const char *option = options ? strstr(options, ",dax") : NULL;
        found = option && sscanf(line, "%*s %*s %31s", mounted) == 1 &&
                strcmp(mounted, wanted) == 0 &&
                (option[4] != '=' || strncmp(option, ",dax=always", 11) == 0);
    }
    buffer_release(&mounts);
    return found;
}

int log_find_medium(const char *folder, struct log_medium *medium, struct error *error)
{
    struct statfs system;
    struct stat file;
    if (statfs(folder, &system) < 0 || stat(folder, &file) < 0)
        return path_error(error, -errno, "read", folder);
    uint32_t type = (uint32_t)system.f_type;
    if (type == TMPFS_MAGIC || type == RAMFS_MAGIC)
        *medium = memory;
    else if (is_shared(type))
        *medium = shared;
    else
        *medium = is_mounted_with_dax(file.st_dev) ? dax : disk;
    return 0;
}
