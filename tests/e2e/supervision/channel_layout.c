/* Prints where the daemon's channel says which epochs are durable, for kills.py. */
#include <stddef.h>
#include <stdio.h>

#include "logger/channel.h"

int main(void)
{
    printf("%zu %zu %zu\n", sizeof(struct channel_header),
           offsetof(struct channel_header, first_epoch),
           offsetof(struct channel_header, durable_commits));
    return 0;
}
