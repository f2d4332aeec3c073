/* The fault that the user has asked for, and the record of those that have happened. The record is
 * a file, so it holds for all processes of a command, and for those that start later. */
#ifndef PKFT_SIMGPU_FAULTS_H
#define PKFT_SIMGPU_FAULTS_H

#include <stdbool.h>

#include "common/error.h"

#define FAULT_RECORD_VARIABLE "SIMGPU_FAULT_RECORD"

/* From the SIMGPU_FAULT variables: 0, or -EINVAL with the accepted forms. */
int faults_read(struct error *error);
bool faults_are_planned(void);

/* Devices go by their numbers in the machine. */
bool faults_have_lost(int device);

/* For each kernel as it starts: the sticky error with which it is to end, already reported, or 0.
 */
int faults_meet_kernel(const char *kernel, int device);

#endif
