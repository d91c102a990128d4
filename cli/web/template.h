/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A page in one piece: its HTML, with styles and scripts in place of each "{{NAME}}". "{{head}}"
 * stands for the policy, settings and styles that all pages start with.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define TEMPLATE_POLICY_SIZE 1024

struct template_part {
	const char *name; /* ends in ".css" or ".js"; NULL ends a list */
	const char *text;
	const char *digest;
};

struct page_template {
	const char *html;
	const struct template_part *parts; /* beside those that all pages share */
	/* Stands for "{{data}}"; may be NULL. */
	void (*write_data)(const void *context, FILE *stream);
};

/* What the page needs of a Content-Security-Policy that allows nothing else. */
void template_policy(const struct page_template *page, bool live,
		     char policy[TEMPLATE_POLICY_SIZE]);
/* A live page may fetch from its own server. */
void template_write(const struct page_template *page, bool live, const void *context, FILE *stream);
