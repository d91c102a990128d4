/* SPDX-License-Identifier: BSD-2-Clause */
/* The simulated BlueField-3, in the sandbox. tests/workloads/bluefield/main.c has its settings. */
#pragma once

#include "child.h"
#include "workloads/bluefield/traffic.h"

#define SIMULATED_SYSFS "/run/sys"
#define SIMULATED_DEVICE SIMULATED_SYSFS "/class/hwmon/hwmon3"

/* Skips the test on a machine without FUSE. */
struct child *simulated_start(const char *settings);
void simulated_set(struct child *simulator, const char *setting);
