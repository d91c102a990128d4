/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/*
 * Mounts one of the kernel's file systems nowhere, with MOUNT_ATTR_* `attributes`. Returns the
 * descriptor of its root, with which the mount ends, or a negative errno.
 */
int mount_privately(const char *type, unsigned int attributes);
