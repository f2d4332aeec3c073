/* Wakes a sleeping host consumer, in this process or another. It is a futex, so it needs no file
 * descriptor, which the program around the shim might close. */
#ifndef PKFT_RINGBUF_DOORBELL_H
#define PKFT_RINGBUF_DOORBELL_H

#include <stdint.h>

struct doorbell {
    uint32_t rings;
};

void doorbell_ring(struct doorbell *bell);

/* A sleeper notes the count, looks for work, and then waits with that count; a ring in between
 * ends the wait at once. */
uint32_t doorbell_count(const struct doorbell *bell);
void doorbell_wait(struct doorbell *bell, uint32_t count, uint64_t timeout_ns);

#endif
