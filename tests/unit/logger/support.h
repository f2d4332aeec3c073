/* Makes real logs for tests: a fake program that stands where the shim does, and drives the built
 * pkft-logd through a channel. It keeps a model of its memory, so its commits carry true digests.
 *
 * Nothing here uses criterion, so it is safe in a forked child. A call that cannot do its job
 * prints why and aborts, except where it returns an errno. */
#ifndef PKFT_TESTS_UNIT_LOGGER_SUPPORT_H
#define PKFT_TESTS_UNIT_LOGGER_SUPPORT_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/array.h"
#include "logger/channel.h"

/* A new empty folder under TMPDIR, and its removal with all that it holds. */
void scratch_create(char path[PATH_MAX]);
void scratch_remove(const char *path);

/* The page that a seed stands for. Seed 0 is the zero page. */
void fake_page_fill(uint64_t seed, void *page);

/* What a fake program says of itself, of an extent and of a page. */
void fake_branch_info(struct log_branch_info *info, uint64_t key_seed);
struct log_extent fake_extent(uint64_t id, uint64_t pages);
void fake_digest_add(struct digest *digest, const struct fingerprint_key *key, uint64_t extent,
                     uint32_t page, uint64_t seed);

void fake_daemon_path(char path[PATH_MAX]);

struct fake_extent {
    struct log_extent extent;
    uint64_t *seeds; /* one for each page */
};

struct fake_program {
    struct channel_header *header;
    struct byte_ring messages;
    uint64_t page_position;
    uint64_t commits;
    pid_t daemon; /* a child of this process */
    struct log_branch_info info;
    ARRAY(struct fake_extent) extents;
    struct log_cut cut; /* sent with each commit, which fills in only the digest and the attempt */
};

/* Each starts a daemon for this process and waits until it serves. If it fails, they return its
 * code and text and leave nothing to stop. `name` may be "". The run's command is this process's
 * own, so a second start under one name joins the first one's run. A resume reads the epoch's state
 * into the model. */
int fake_start(struct fake_program *program, const char *dir, const char *name,
               struct error *error);
int fake_resume(struct fake_program *program, const char *member_folder, uint64_t epoch,
                struct error *error);

/* Sends CHANNEL_BEGIN, which must come before all that follows. */
void fake_begin(struct fake_program *program);

/* Ids must rise. The new extent's pages are all sent as zero pages. */
void fake_allocate(struct fake_program *program, uint64_t id, uint64_t pages);
void fake_free(struct fake_program *program, uint64_t id);
void fake_write(struct fake_program *program, uint64_t id, uint32_t page, uint64_t seed);
void fake_tape(struct fake_program *program, const void *bytes, size_t length);
void fake_note(struct fake_program *program, enum note_kind kind, const char *text);
void fake_revoke(struct fake_program *program, uint64_t count, const char *reason);

/* Commits the model's state and waits until it is durable; or gives the daemon's failure. */
int fake_commit(struct fake_program *program, struct error *error);

/* Unmaps the channel, waits for the daemon to end, and releases everything. */
void fake_stop(struct fake_program *program, bool finished);

/* The parts of the calls above, for tests of the channel itself. They leave the model alone. */
int fake_launch(struct fake_program *program, const struct channel_request *request,
                struct error *error);
void fake_send_bytes(struct fake_program *program, const void *bytes, size_t length);
void fake_send(struct fake_program *program, uint32_t type, const void *bytes, size_t length);
void fake_send_page(struct fake_program *program, struct page_tag tag, uint64_t seed);
void fake_send_commit(struct fake_program *program, uint64_t page_position);
int fake_wait_durable(struct fake_program *program, struct error *error);
int fake_wait_failure(struct fake_program *program, struct error *error);

/* Writes a run with a chosen command and no daemon, and gives its one member's folder. Each of its
 * `epochs` adds the tape "tape" and writes page 0 of the four-page extent 1 with the epoch's number
 * as its seed. The lists end with NULL. The member is left unfinished. */
void fake_run(const char *dir, const char *name, char *const *command,
              const char *working_directory, char *const *environment, unsigned epochs,
              char member_folder[PATH_MAX]);

#endif
