/* Prints an epoch's extents and a hash of each page, as the software GPU's trace does of its
 * memory. Module variables are left out, since they do not start on its pages. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/message.h"
#include "logger/reader.h"

static int print_page(void *context, const struct log_page *page)
{
    static const char zeros[PAGE_BYTES];
    (void)context;
    if (page->extent->kind != EXTENT_VARIABLE)
        printf("page %" PRIx64 " %016" PRIx64 "\n",
               page->extent->address + (uint64_t)page->page * PAGE_BYTES,
               checksum(page->bytes ?: zeros, PAGE_BYTES, 0));
    return 0;
}

static int print_epoch(const struct log *log, uint64_t number, bool everything, struct error *error)
{
    const struct log_epoch *epoch;
    struct log_extent *extents = NULL;
    int status = log_choose_epoch(log, number, &epoch, error)
                     ?: log_read_extents(log, epoch, &extents, error);
    if (status != 0)
        return status;
    for (size_t i = 0; i < epoch->extent_count; i++)
        if (extents[i].kind != EXTENT_VARIABLE)
            printf("extent %" PRIu64 " %" PRIx64 " %" PRIx64 "\n", extents[i].id,
                   extents[i].address, extents[i].address + extents[i].length);
    free(extents);
    return log_read_changes(log, everything ? 0 : epoch->parent, epoch, print_page, NULL, error);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        message("usage: log_pages MEMBER EPOCH all|changes");
        return EXIT_USAGE;
    }
    struct log *log = NULL;
    struct error error;
    int status =
        log_open(argv[1], &log, &error)
            ?: print_epoch(log, strtoull(argv[2], NULL, 10), strcmp(argv[3], "all") == 0, &error);
    log_close(log);
    if (status < 0)
        message("%s", error.text);
    return status < 0 ? (int)exit_code_for(status) : 0;
}
