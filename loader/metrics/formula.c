// SPDX-License-Identifier: BSD-2-Clause
/*
 * Parses formulas by descent, whose depth parse_power() bounds:
 *
 *   sum = product {(+|-) product}
 *   product = power {(*|/|%) power}
 *   power = {+|-} operand [^ power]
 *   operand = number | name | (sum) | function(sum {, sum})
 */
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "base/dict.h"
#include "base/text.h"
#include "metrics/formula_steps.h"
#include "metrics/words.h"

#define SHOWN_LENGTH 80

struct parser {
	const char *text;
	const char *at; /* never at a blank */
	struct formula_names names;
	struct text_place place;
	struct ktally_error *error;
	locale_t plain_locale;
	struct formula_step *steps;
	size_t step_count;
	struct dict inputs;
	size_t nesting;
	size_t pending;
};

#define refuse(parser, at, ...)                                                                    \
	fail_at((parser)->error, text_place_of((parser)->place, (parser)->text, at), __VA_ARGS__)

struct text_place text_place_of(struct text_place place, const char *text, const char *at)
{
	for (; text < at; text++)
		place.column += (*text & 0xc0) != 0x80;
	return place;
}

static void advance(struct parser *parser, size_t length)
{
	parser->at = skip_blanks(parser->at + length);
}

/* How much of the text a message quotes: a word, or one character. */
static int token_length(const char *text)
{
	size_t length = word_length(text);

	if (!length)
		for (length = 1; (text[length] & 0xc0) == 0x80;)
			length++;
	return length < SHOWN_LENGTH ? (int)length : SHOWN_LENGTH;
}

static int emit(struct parser *parser, struct formula_step step)
{
	struct formula_step *added;

	parser->pending = parser->pending + 1 - step.operands;
	if (parser->pending > FORMULA_MAX_PENDING)
		return refuse(parser, parser->at,
			      "more than %d arguments at once; split the list, as in "
			      "sum(sum(a,b),sum(c,d))",
			      FORMULA_MAX_PENDING);
	added = array_push(parser->steps, parser->step_count);
	if (!added)
		return fail_memory(parser->error);
	*added = step;
	return 0;
}

static int emit_input(struct parser *parser, size_t input)
{
	size_t *listed = dict_obtain(&parser->inputs, &input, sizeof(input), NULL);

	if (!listed)
		return fail_memory(parser->error);
	*listed = input;
	return emit(parser, (struct formula_step){.kind = STEP_INPUT, .input = input});
}

static int parse_number(struct parser *parser)
{
	const char *start = parser->at;
	char *end;
	double number = strtod_l(start, &end, parser->plain_locale);

	if (is_word_character(*end) || *end == '.')
		return refuse(parser, start,
			      "\"%.*s\" is not a number; write it as in 64, 0.5 or 1.0E-06, with * "
			      "before a name",
			      (int)(end - start) + token_length(end), start);
	if (!isfinite(number))
		return refuse(parser, start, "this number is too large; the limit is 1.7E308");
	advance(parser, (size_t)(end - start));
	return emit(parser, (struct formula_step){.kind = STEP_NUMBER, .number = number});
}

static int refuse_name(struct parser *parser, const char *name)
{
	const char *const *known = parser->names.known;
	struct nearest nearest = {.typed = name};
	char list[200] = "";
	size_t used = 0;

	if (formula_function_find(name, strlen(name)))
		return refuse(parser, parser->at, "%s is a function; write %s(...)", name, name);
	for (; known && *known; known++) {
		nearest_offer(&nearest, *known);
		if (used + strlen(*known) + 16 < sizeof(list))
			used += (size_t)sprintf(list + used, "%s%s", used ? ", " : "; there are ",
						*known);
		else if (used && !text_ends_with(list, "..."))
			used += (size_t)sprintf(list + used, ", ...");
	}
	return refuse(parser, parser->at, "unknown name \"%.200s\"%s%s", name,
		      nearest_hint(&nearest), list);
}

static int parse_quoted(struct parser *parser)
{
	const char *end = strchr(parser->at + 1, '"');
	char *name;
	size_t input;
	int err;

	if (!end)
		return refuse(parser, parser->at,
			      "this quote is not closed; add \" after the name");
	name = strndup(parser->at + 1, (size_t)(end - parser->at - 1));
	if (!name)
		return fail_memory(parser->error);
	if (*name && parser->names.find(parser->names.context, name, true, &input) == strlen(name))
		err = emit_input(parser, input);
	else
		err = refuse_name(parser, name);
	free(name);
	advance(parser, (size_t)(end + 1 - parser->at));
	return err;
}

static int parse_name(struct parser *parser)
{
	const char *start = parser->at;
	size_t input, word = word_length(start);
	size_t length = parser->names.find(parser->names.context, start, false, &input);
	bool truth = word_is(start, word, "true");
	char name[SHOWN_LENGTH + 1];

	if (length && length >= word) {
		advance(parser, length);
		return emit_input(parser, input);
	}
	if (truth || word_is(start, word, "false")) {
		advance(parser, word);
		return emit(parser, (struct formula_step){.kind = STEP_NUMBER, .number = truth});
	}
	snprintf(name, sizeof(name), "%.*s", token_length(start), start);
	if (word)
		return refuse_name(parser, name);
	return refuse(parser, start, "expected a number, a name or \"(\" in place of \"%s\"%s",
		      name,
		      *start == '*' && start > parser->text && start[-1] == '*'
			      ? "; a power is written with ^"
			      : "");
}

/* For what follows a whole operand, and neither continues nor ends the formula. */
static int refuse_rest(struct parser *parser)
{
	const char *at = parser->at;

	if (*at == ')')
		return refuse(parser, at, "this \")\" closes nothing; remove it, or add a \"(\"");
	if (*at == ',')
		return refuse(parser, at,
			      "a comma only separates a function's arguments; numbers have a "
			      "decimal point, as in 0.5");
	return refuse(parser, at, "expected one of + - * / %% ^ before \"%.*s\"", token_length(at),
		      at);
}

static int close_parenthesis(struct parser *parser, const char *opening)
{
	if (!*parser->at)
		return refuse(parser, opening, "this \"(\" is not closed; add a \")\"");
	if (*parser->at != ')')
		return refuse_rest(parser);
	advance(parser, 1);
	return 0;
}

// NOLINTBEGIN(misc-no-recursion)
static int parse_sum(struct parser *parser);

static int parse_call(struct parser *parser, size_t length)
{
	const char *name = parser->at, *opening = skip_blanks(name + length);
	struct formula_step step = {.kind = STEP_CALL,
				    .function = formula_function_find(name, length)};
	int err;

	parser->at = opening;
	do {
		if (step.operands++ && step.function->of_one)
			return refuse(parser, parser->at,
				      "%s takes one argument; remove the others",
				      step.function->name);
		advance(parser, 1);
		err = parse_sum(parser);
	} while (!err && *parser->at == ',');
	err = err ?: close_parenthesis(parser, opening);
	return err ?: emit(parser, step);
}

static int refuse_function(struct parser *parser)
{
	char name[SHOWN_LENGTH + 1];
	struct nearest nearest = {.typed = name};

	snprintf(name, sizeof(name), "%.*s", token_length(parser->at), parser->at);
	for (const struct formula_function *known = formula_functions; known->name; known++)
		nearest_offer(&nearest, known->name);
	return refuse(parser, parser->at, "unknown function \"%s\"%s", name,
		      nearest.best[0] ? nearest_hint(&nearest)
				      : "; to multiply, put * before \"(\"");
}

static int parse_operand(struct parser *parser)
{
	const char *start = parser->at;
	size_t word = word_length(start);

	if (!*start)
		return refuse(parser, start, "the formula ends too soon; add a number or a name");
	if (is_digit(start[*start == '.']))
		return parse_number(parser);
	if (*start == '"')
		return parse_quoted(parser);
	if (*start == '(') {
		advance(parser, 1);
		return parse_sum(parser) ?: close_parenthesis(parser, start);
	}
	if (!word || *skip_blanks(start + word) != '(')
		return parse_name(parser);
	return formula_function_find(start, word) ? parse_call(parser, word)
						  : refuse_function(parser);
}

static int emit_operator(struct parser *parser, char symbol)
{
	return emit(parser,
		    (struct formula_step){.kind = STEP_OPERATOR, .operands = 2, .symbol = symbol});
}

/* As in likwid and in spreadsheets, a sign binds before a power: -2^2 is 4. */
static int parse_signed(struct parser *parser)
{
	bool negative = false;
	int err;

	for (; is_one_of(*parser->at, "+-"); advance(parser, 1))
		negative ^= *parser->at == '-';
	err = parse_operand(parser);
	if (err || !negative)
		return err;
	return emit(parser, (struct formula_step){.kind = STEP_NEGATE, .operands = 1});
}

static int parse_power(struct parser *parser)
{
	int err;

	if (parser->nesting > FORMULA_MAX_NESTING)
		return refuse(parser, parser->at,
			      "the formula is nested more than %d deep; simplify it",
			      FORMULA_MAX_NESTING);
	parser->nesting++;
	err = parse_signed(parser);
	if (!err && *parser->at == '^') {
		advance(parser, 1);
		err = parse_power(parser) ?: emit_operator(parser, '^');
	}
	parser->nesting--;
	return err;
}

static int parse_chain(struct parser *parser, const char *symbols, int (*parse)(struct parser *))
{
	int err = parse(parser);

	while (!err && is_one_of(*parser->at, symbols)) {
		char symbol = *parser->at;

		advance(parser, 1);
		err = parse(parser) ?: emit_operator(parser, symbol);
	}
	return err;
}

static int parse_product(struct parser *parser)
{
	return parse_chain(parser, "*/%", parse_power);
}

static int parse_sum(struct parser *parser)
{
	return parse_chain(parser, "+-", parse_product);
}
// NOLINTEND(misc-no-recursion)

static int keep(struct formula *formula, struct arena *arena, const struct parser *parser)
{
	struct formula_step *steps = arena_alloc(arena, parser->step_count * sizeof(*steps));
	size_t *inputs = arena_alloc(arena, (parser->inputs.count + 1) * sizeof(*inputs));
	const char *text = arena_copy(arena, parser->text);
	size_t count = 0;

	if (!steps || !inputs || !text)
		return fail_memory(parser->error);
	for (size_t i = 0; i < parser->step_count; i++)
		steps[i] = parser->steps[i];
	for (const size_t *input = dict_first(&parser->inputs); input; input = dict_next(input))
		inputs[count++] = *input;
	*formula = (struct formula){text, steps, parser->step_count, inputs, count};
	return 0;
}

int formula_parse(struct formula *formula, struct arena *arena, const char *text,
		  struct formula_names names, struct text_place place, struct ktally_error *error)
{
	struct parser parser = {.text = text,
				.at = skip_blanks(text),
				.names = names,
				.place = place,
				.error = error,
				.inputs.value_size = sizeof(size_t)};
	int err;

	*formula = (struct formula){0};
	if (strnlen(text, FORMULA_MAX_LENGTH + 1) > FORMULA_MAX_LENGTH)
		return refuse(&parser, text, "the formula is longer than %d bytes; shorten it",
			      FORMULA_MAX_LENGTH);
	parser.plain_locale = newlocale(LC_ALL_MASK, "C", NULL);
	if (!parser.plain_locale)
		return fail_memory(error);
	err = parse_sum(&parser);
	if (!err)
		err = *parser.at ? refuse_rest(&parser) : keep(formula, arena, &parser);
	freelocale(parser.plain_locale);
	dict_clear(&parser.inputs);
	free(parser.steps);
	return err;
}
