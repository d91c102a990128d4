/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

long toy_work(long value);
long toy_alias(long value);
long toy_versioned(long value);
long toy_indirect(long value);
