/* SPDX-License-Identifier: BSD-2-Clause */
/* --save: the plot as a file, which is whole or not there. */
#pragma once

#include "plot/plot.h"

/* These return a status. The check leaves nothing behind. */
int save_check(const char *pattern);
int save_plot(const char *pattern, const struct plot *plot);
