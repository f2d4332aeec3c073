/* The program's modules. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_CODE_H
#define PKFT_SHIM_RUNTIME_CODE_H

#include "shim/kernels/modules.h"

/* Reads the module's image, and registers the variables that its kernels use, or else the one
 * named. False if protection has ended. */
bool code_read_module(struct module *module, const char *variable);

/* For a context that no longer exists. */
void code_forget_context(CUcontext context);

#endif
