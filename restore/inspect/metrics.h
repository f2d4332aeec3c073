/* The members' health in Prometheus's text format. Later releases keep these names and labels. */
#ifndef PKFT_RESTORE_INSPECT_METRICS_H
#define PKFT_RESTORE_INSPECT_METRICS_H

#include "restore/inspect/health.h"

/* 0 or -ENOMEM. */
int metrics_print(const healths *all);

#endif
