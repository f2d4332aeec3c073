/* Works from the end and syncs each step, so that a crash leaves a shorter tail and never a gap. */
#include "logger/tail.h"

#include "logger/folder.h"

int tail_drop(struct storage *storage, const char *member_folder, uint64_t generation,
              struct position end, struct error *error)
{
    char path[PATH_MAX];
    struct listing listing;
    int status = folder_list(member_folder, &listing, error);
    for (size_t i = listing.segments.count; status == 0 && i-- > 0;) {
        struct segment_name name = listing.segments.items[i];
        if (name.generation == generation && name.index > end.index)
            status = segment_path(path, member_folder, name, error)
                         ?: storage_remove(storage, path, error)
                            ?: storage_sync_path(storage, member_folder, error);
    }
    listing_release(&listing);
    if (status < 0 || end.index == 0)
        return status;

    status = segment_path(path, member_folder, (struct segment_name){generation, end.index}, error);
    if (status < 0)
        return status;
    status = storage->truncate(storage, path, end.offset);
    return status < 0 ? path_error(error, status, "shorten", path) : 0;
}
