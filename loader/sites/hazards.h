/* SPDX-License-Identifier: BSD-2-Clause */
/* What in a function's own code goes badly with a replaced return address. */
#pragma once

#include "sites/flow.h"

bool flow_reads_return_address(const struct flow *flow);
/* Also true for a system call that starts a thread or returns from a signal. */
bool flow_switches_stacks(const struct flow *flow);
bool flow_has_unknown_system_call(const struct flow *flow);
/* False for the likes of _start, which have no return address to replace. */
bool flow_is_called(const struct flow *flow);
