/* The functions of absent.def, which exist only to refuse. */
#ifndef PKFT_SIMGPU_ABSENT_H
#define PKFT_SIMGPU_ABSENT_H

/* NULL if the list has no such name, or has it only for a later version. */
void *absent_find(const char *name, int version);

#endif
