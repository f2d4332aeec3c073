/* The file in a run's folder that says how the run was started. It is written once. */
#ifndef PKFT_LOGGER_RUN_RECORD_H
#define PKFT_LOGGER_RUN_RECORD_H

#include "logger/storage.h"

#define RUN_RECORD_FILE "run"

/* Each pointer is one allocation, which run_record_release() frees. */
struct run_record {
    uint64_t start_wall_ns;
    char *leader; /* identifies the process that began it, so that its descendants find their run */
    char *working_directory;
    char **command;
    char **environment; /* only the settings that a run records are written */
    bool is_private;    /* as in struct catalog_run; it is not written */
};

int run_record_write(struct storage *storage, const char *run_folder,
                     const struct run_record *record, struct error *error);

/* -ENOENT if there is no such file. After any failure the record is all NULL. */
int run_record_read(const char *run_folder, struct run_record *record, struct error *error);

void run_record_release(struct run_record *record);

#endif
