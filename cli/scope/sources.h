/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a view's reports come from, if not from a meter here. These return a status. */
#pragma once

#include "scope/view.h"

#define MAX_REPLAY_FILES 256

int replay_run(struct view *view);
/* `arguments` are the verb's, and have been parsed without complaint. */
int remote_run(struct view *view, const struct verb *verb, char **arguments);
