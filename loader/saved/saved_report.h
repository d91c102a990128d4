/* SPDX-License-Identifier: BSD-2-Clause */
/* A saved report, back as the table that it was written from. */
#pragma once

#include "saved/members.h"

/* For report_finish(), unless it has set the flaw: then for ktally_report_free(). */
struct ktally_report *saved_report(struct flaw *flaw, json_object *object);
