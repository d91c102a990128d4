// SPDX-License-Identifier: BSD-2-Clause
#include "report/tree.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/dict.h"

struct node {
	struct report_row *row; /* NULL for the top, and for the root of each tree */
	struct node *parent;
	struct node *first_child;
	struct node *last_child;
	struct node *next;
	bool ranked;
};

struct forest {
	struct ktally_report *report;
	struct node top;
	struct node *nodes; /* one per row */
	struct dict trees;  /* a node, by the keys that a tree's rows share */
	struct dict paths;  /* a pointer to a node, by those keys and a path */
	struct buffer key;
};

bool report_is_tree(const struct ktally_report *report)
{
	return report_find_key(report, "path") < report->key_count &&
	       report_find_key(report, "function") < report->key_count;
}

bool tree_key_is_place(const struct ktally_column *key)
{
	return !strcmp(key->name, "path") || !strcmp(key->name, "caller") ||
	       !strcmp(key->name, "depth");
}

static bool names_tree(const struct ktally_column *key)
{
	return !tree_key_is_place(key) && strcmp(key->name, "function") != 0 &&
	       strcmp(key->name, "binary") != 0;
}

static bool same_key(const struct ktally_value *a, const struct ktally_value *b)
{
	if (a->type != b->type || a->type == KTALLY_NULL)
		return a->type == b->type;
	return a->type == KTALLY_TEXT ? !strcmp(a->text, b->text) : a->integer == b->integer;
}

bool tree_is_shared(const struct ktally_report *report, const struct ktally_row *a,
		    const struct ktally_row *b)
{
	for (size_t i = 0; i < report->key_count; i++)
		if (names_tree(&report->keys[i]) && !same_key(&a->keys[i], &b->keys[i]))
			return false;
	return true;
}

/* Spells the row's tree and then its path into `key`, and returns the length of the first part. */
static size_t spell(struct forest *forest, const struct ktally_row *row)
{
	const struct ktally_report *report = forest->report;
	struct buffer *key = &forest->key;
	size_t length;

	key->length = 0;
	buffer_unsigned(key, row->kind);
	for (size_t i = 0; i < report->key_count; i++) {
		if (!names_tree(&report->keys[i]))
			continue;
		buffer_unsigned(key, row->keys[i].type);
		if (row->keys[i].type == KTALLY_TEXT)
			buffer_text(key, row->keys[i].text);
		else
			buffer_number(key, &row->keys[i]);
		buffer_add(key, "", 1);
	}
	length = key->length;
	buffer_text(key, report_key_text(report, row, "path") ?: "");
	return length;
}

static bool index_row(struct forest *forest, struct node *node)
{
	const struct buffer *key = &forest->key;
	struct node **place;

	spell(forest, &node->row->view);
	place = key->failed ? NULL : dict_obtain(&forest->paths, key->bytes, key->length, NULL);
	if (place && !*place)
		*place = node;
	return place;
}

static void adopt(struct node *parent, struct node *child)
{
	child->parent = parent;
	*(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
	parent->last_child = child;
}

/* A caller has no row until one of its calls ends, so this looks further up. */
static bool link_row(struct forest *forest, struct node *node)
{
	size_t tree_length = spell(forest, &node->row->view);
	const struct buffer *key = &forest->key;
	bool added = false;
	struct node *tree = dict_obtain(&forest->trees, key->bytes, tree_length, &added);
	struct node **caller = NULL;

	if (!tree)
		return false;
	if (added)
		adopt(&forest->top, tree);
	for (size_t end = key->length; !caller && end-- > tree_length;)
		if (key->bytes[end] == TREE_SEPARATOR)
			caller = dict_find(&forest->paths, key->bytes, end);
	adopt(caller ? *caller : tree, node);
	return true;
}

/* Gives the row and those of its callers that have none the next ranks, callers first. */
static size_t rank_row(struct node *node, size_t next_rank)
{
	size_t rank;

	for (const struct node *at = node; at->row && !at->ranked; at = at->parent)
		next_rank++;
	rank = next_rank;
	for (struct node *at = node; at->row && !at->ranked; at = at->parent) {
		at->row->tree_rank = --rank;
		at->ranked = true;
	}
	return next_rank;
}

static const struct node *next_in_walk(const struct node *node)
{
	if (node->first_child)
		return node->first_child;
	while (node && !node->next)
		node = node->parent;
	return node ? node->next : NULL;
}

bool tree_arrange(struct ktally_report *report)
{
	struct forest forest = {
		.report = report,
		.nodes = calloc(report->row_count + 1, sizeof(struct node)),
		.trees.value_size = sizeof(struct node),
		.paths.value_size = sizeof(struct node *),
	};
	size_t next_rank = 0, placed = 0;
	bool ok = forest.nodes;

	for (size_t i = 0; ok && i < report->row_count; i++) {
		forest.nodes[i].row = report->rows[i];
		ok = index_row(&forest, &forest.nodes[i]);
	}
	for (size_t i = 0; ok && i < report->row_count; i++)
		ok = link_row(&forest, &forest.nodes[i]);
	for (size_t i = 0; ok && i < report->row_count; i++)
		next_rank = rank_row(&forest.nodes[i], next_rank);
	for (const struct node *node = &forest.top; ok && node; node = next_in_walk(node))
		if (node->row)
			report->rows[placed++] = node->row;
	dict_clear(&forest.trees);
	dict_clear(&forest.paths);
	free(forest.key.bytes);
	free(forest.nodes);
	return ok;
}
