/* Streams an epoch's pages: it selects them, and then reads only those, going forwards. */
#include <string.h>

#include "logger/selection.h"

struct page_visit {
    log_page_visitor *visit;
    void *context;
};

static int visit_zeros(void *context, const struct log_run *run)
{
    const struct page_visit *pages = context;
    int status = 0;
    for (uint64_t i = 0; status >= 0 && i < run->page_count; i++)
        status =
            pages->visit(pages->context, &(struct log_page){run->extent, run->extent_index,
                                                            (uint32_t)(run->first_page + i), NULL});
    return status;
}

static int visit_selected(struct selection *selection, log_page_visitor *visit, void *context)
{
    int status = selection_visit_data(selection, visit, context);
    if (status < 0 || selection->zero_count == 0)
        return status;
    return selection_visit_runs(selection, selection->zero, visit_zeros,
                                &(struct page_visit){visit, context});
}

int log_read_changes(const struct log *log, uint64_t from, const struct log_epoch *epoch,
                     log_page_visitor *visit, void *context, struct error *error)
{
    struct selection selection;
    int status = selection_init(&selection, log, epoch, error)
                     ?: select_changes(&selection, from)
                        ?: visit_selected(&selection, visit, context);
    selection_release(&selection);
    return status;
}

int log_read_pages(const struct log *log, const struct log_epoch *epoch, log_page_visitor *visit,
                   void *context, struct error *error)
{
    return log_read_changes(log, 0, epoch, visit, context, error);
}

int log_list_changes(const struct log *log, uint64_t from, const struct log_epoch *epoch,
                     log_run_visitor *visit, void *context, struct error *error)
{
    struct selection selection;
    int status = selection_init(&selection, log, epoch, error)
                     ?: select_changes(&selection, from)
                        ?: selection_visit_runs(&selection, selection.found, visit, context);
    selection_release(&selection);
    return status;
}

struct range_copy {
    struct log_range range;
    char *bytes;
};

static int copy_page(void *context, const struct log_page *page)
{
    const struct range_copy *copy = context;
    uint64_t start = (uint64_t)page->page * PAGE_BYTES;
    uint64_t first = max_u64(start, copy->range.offset);
    uint64_t end = min_u64(start + PAGE_BYTES, copy->range.offset + copy->range.length);
    char *to = copy->bytes + (first - copy->range.offset);
    if (page->bytes)
        memcpy(to, (const char *)page->bytes + (first - start), end - first);
    else
        memset(to, 0, end - first);
    return 0;
}

int log_read_range(const struct log *log, const struct log_epoch *epoch, struct log_range range,
                   void *bytes, struct error *error)
{
    struct selection selection;
    int status = selection_init(&selection, log, epoch, error)
                     ?: select_range(&selection, range)
                        ?: visit_selected(&selection, copy_page, &(struct range_copy){range, bytes});
    selection_release(&selection);
    return status;
}
