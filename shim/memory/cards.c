/* Maps and unmaps card tables. */
#include "shim/memory/cards.h"

#include "shim/memory/mapping.h"

int cards_create(unsigned context, CUdevice device, CUstream stream, struct error *error)
{
    uint64_t address = cards_address(context);
    int status = mapping_reserve(address, CARD_COUNT, error);
    if (status < 0)
        return status;

    status = mapping_create(address, CARD_COUNT, device, error)
                 ?: DRIVER(error, cuMemsetD8Async, address, CARD_CLEAN, CARD_COUNT, stream);
    if (status < 0)
        cards_destroy(context);
    return status;
}

void cards_destroy(unsigned context)
{
    mapping_destroy(cards_address(context), CARD_COUNT);
    driver.cuMemAddressFree(cards_address(context), CARD_COUNT);
}
