/* Writes the tape. Calls are serialised by the caller, except recorder_write(). */
#ifndef PKFT_SHIM_TAPE_RECORDER_H
#define PKFT_SHIM_TAPE_RECORDER_H

#include "common/map.h"
#include "shim/epoch/daemon.h"
#include "shim/tape/entry.h"

/* A call's name in messages: "cuLaunchKernel (attend)". */
struct label {
    const char *function;
    size_t function_length;
    const char *subject; /* or NULL */
};

uint64_t label_id(const struct label *label);
/* 0 or -ENOMEM. */
int label_format(const struct label *label, struct buffer *text);

struct recorder {
    struct daemon *daemon;
    struct map labels; /* those that this branch's tape has */
};

void recorder_write(const struct recorder *recorder, const struct tape_entry *entry,
                    const void *payload);

/* Entries without payloads. */
void recorder_write_bare(const struct recorder *recorder, const struct tape_entry *entries,
                         size_t count);

/* Also writes the label's text, the first time. */
void recorder_write_call(struct recorder *recorder, const struct tape_entry *entry,
                         const struct label *label, const void *payload);

#endif
