/* Finds pkft's other files, in a build tree or in an installation that may have been moved. */
#ifndef PKFT_COMMON_INSTALL_H
#define PKFT_COMMON_INSTALL_H

#include <limits.h>

#include "common/error.h"

/* Both look beside the program or library that holds this code, then under the configured prefix,
 * and give an absolute path or -ENOTSUP. `name` is relative to bin/ or to lib/. */
int install_find_program(const char *name, char path[PATH_MAX], struct error *error);
int install_find_library(const char *name, char path[PATH_MAX], struct error *error);

#endif
