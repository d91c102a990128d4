/* SPDX-License-Identifier: BSD-2-Clause */
/* Values in JSON that may also stand inside a page's <script> element. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Any bytes, as valid UTF-8. What would not show as itself becomes "?". NULL is null. */
void json_write_text(FILE *stream, const char *text);
void json_write_integer(FILE *stream, int64_t value);
/* Whole numbers exactly, others to nine digits. What is not finite is null. */
void json_write_number(FILE *stream, double value);
