// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "metrics/formula.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/tool.h"

static const char *const names[] = {"a", "ab", "page-faults", "zero", "absent", "two words", NULL};
static const double inputs[] = {3, 0.25, 40, 0, NAN, 7};

static size_t find_longest(void *context, const char *text, bool quoted, size_t *input)
{
	size_t longest = 0;

	(void)context;
	for (size_t i = 0; names[i]; i++) {
		size_t length = strlen(names[i]);

		if (length > longest && !strncmp(text, names[i], length + quoted)) {
			longest = length;
			*input = i;
		}
	}
	return longest;
}

static int parse(struct formula *formula, struct arena *arena, const char *text,
		 struct ktally_error *error)
{
	return formula_parse(formula, arena, text,
			     (struct formula_names){find_longest, NULL, names},
			     (struct text_place){"f.txt", 7, 11}, error);
}

static double value_of(const char *text)
{
	struct arena arena = {0};
	struct ktally_error error;
	struct formula formula;
	double value;

	cr_assert(!parse(&formula, &arena, text, &error), "%.200s: %s", text, error.message);
	value = formula_value(&formula, inputs);
	arena_free(&arena);
	return value;
}

static void expect_refusal(const char *text, const char *message)
{
	struct arena arena = {0};
	struct ktally_error error = {0};
	struct formula formula;

	cr_expect_eq(parse(&formula, &arena, text, &error), -EINVAL, "%.80s", text);
	cr_expect(strstr(error.message, message), "%.80s: %s", text, error.message);
	arena_free(&arena);
}

Test(formula, known_values)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{"1+2*3", 7},
		{"10-4-3", 3},
		{"64/4/2", 8},
		{"2^3^2", 512},
		{"-2^2", 4},
		{"0-2^2", -4},
		{"2^-1", 0.5},
		{"2*7%4", 2},
		{"-7.5%2", -1.5},
		{"a--a", 6},
		{"1.0E-06", 1e-6},
		{"1.E-06", 1e-6},
		{"1e+3+1", 1001},
		{".5", 0.5},
		{"0x40", 64},
		{"true+TRUE+false", 2},
		{" ( a\t+ 1 ) * ab ", 1},
		{"page-faults-a", 37},
		{"\"two words\"*\"a\"", 21},
		{"abs(-a)", 3},
		{"FLOOR (2.7)", 2},
		{"ceil(2.1)", 3},
		{"sqrt(16)", 4},
		{"cbrt(27)", 3},
		{"log(exp(2))", 2},
		{"sin(asin(ab))", 0.25},
		{"cos(acos(ab))", 0.25},
		{"tan(atan(a))", 3},
		{"arcsin(1)", M_PI / 2},
		{"arccos(-1)", M_PI},
		{"arctan(1)", M_PI / 4},
		{"min(4,a,5)", 3},
		{"max(4,a,5)", 5},
		{"sum(1,2,a)", 6},
		{"avg(1,2)", 1.5},
		{"mean(a)", 3},
		{"median(9,1,4)", 4},
		{"median(9,1,4,2)", 2},
		{"var(2,4,4,4,5,5,7,9)", 4},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_expect(fabs(value_of(cases[i].text) / cases[i].value - 1) < 1e-14, "%s is %g",
			  cases[i].text, value_of(cases[i].text));
	cr_expect(!signbit(value_of("-zero")));
}

Test(formula, null_never_becomes_a_number)
{
	static const char *const texts[] = {
		"a/zero",    "zero/zero",   "a%zero",	     "1/(1/zero)",    "absent*0",
		"absent^0",  "1^absent",    "max(1,absent)", "min(1,a/zero)", "sqrt(-1)",
		"log(zero)", "1/exp(1000)", "zero^-1",	     "atan(1e308*10)"};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		cr_expect(isnan(value_of(texts[i])), "%s", texts[i]);
}

Test(formula, lists_each_input_once)
{
	struct arena arena = {0};
	struct formula formula;

	cr_assert(!parse(&formula, &arena, "zero+a*zero/\"a\"", NULL));
	cr_assert_eq(formula.input_count, 2);
	cr_expect(formula.inputs[0] == 3 && formula.inputs[1] == 0);
	arena_free(&arena);
}

Test(formula, errors_give_place_cause_and_fix)
{
	expect_refusal("", "f.txt:7:11: the formula ends too soon");
	expect_refusal("a + ", "f.txt:7:15: the formula ends too soon");
	expect_refusal("1+zeor", "f.txt:7:13: unknown name \"zeor\" (did you mean \"zero\"?)");
	expect_refusal("abc", "7:11: unknown name \"abc\"");
	expect_refusal("sqr(a)", "7:11: unknown function \"sqr\" (did you mean \"sqrt\"?)");
	expect_refusal("zero(a+1)", "put * before");
	expect_refusal("sqrt a", "7:11: sqrt is a function");
	expect_refusal("sqrt(a,2)", "7:17: sqrt takes one argument");
	expect_refusal("max()", "7:15: expected a number");
	expect_refusal("2*(a+1", "7:13: this \"(\" is not closed");
	expect_refusal("a+1)", "7:14: this \")\" closes nothing");
	expect_refusal("a**2", "a power is written with ^");
	expect_refusal("0,5", "7:12: a comma only separates");
	expect_refusal("64a", "7:11: \"64a\" is not a number");
	expect_refusal("1.2.3", "is not a number");
	expect_refusal("1e999", "too large");
	expect_refusal("a × 2", "7:13: expected one of + - * / % ^ before \"×\"");
	expect_refusal("1+\"a", "7:13: this quote is not closed");
	expect_refusal("\"two word\"", "did you mean \"two words\"");
}

/* `before` and `after`, each `count` times, around a 1. */
static const char *wrapped(const char *before, size_t count, const char *after)
{
	static char text[4 * FORMULA_MAX_LENGTH];
	char *at = text;

	for (size_t i = 0; i < count; i++)
		at = stpcpy(at, before);
	at = stpcpy(at, "1");
	for (size_t i = 0; i < count; i++)
		at = stpcpy(at, after);
	return text;
}

Test(formula, limits)
{
	char call[FORMULA_MAX_LENGTH];

	cr_expect_eq(value_of(wrapped("1+(", FORMULA_MAX_NESTING, ")")), FORMULA_MAX_NESTING + 1);
	expect_refusal(wrapped("(", FORMULA_MAX_NESTING + 1, ")"), "nested more than 64");
	expect_refusal(wrapped("abs(", 3000, ")"), "nested more than 64");
	expect_refusal(wrapped("1^", 8000, ""), "nested more than 64");
	cr_expect_eq(value_of(wrapped("-", FORMULA_MAX_LENGTH - 1, "")), -1);
	cr_expect_eq(value_of(wrapped("1+", 8000, "")), 8001);
	expect_refusal(wrapped("-", FORMULA_MAX_LENGTH, ""), "longer than 16384");
	snprintf(call, sizeof(call), "sum(%s)", wrapped("1,", FORMULA_MAX_PENDING - 1, ""));
	cr_expect_eq(value_of(call), FORMULA_MAX_PENDING);
	snprintf(call, sizeof(call), "sum(%s)", wrapped("1,", FORMULA_MAX_PENDING, ""));
	expect_refusal(call, "more than 1024 arguments");
}

Test(formula, ignores_a_locale_with_a_decimal_comma)
{
	char *root = scratch_create();

	tool_require("localedef");
	scratch_write(root, "source",
		      "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\n"
		      "END LC_NUMERIC\n");
	scratch_write(root, "map",
		      "<code_set_name> ANSI_X3.4-1968\nCHARMAP\n<U002C> \\x2c\nEND CHARMAP\n");
	/* It fails for the categories that are left out, and still writes this one. */
	free(tool_run(
		"cd %s && localedef -c -f ./map -i ./source ./comma; test -s comma/LC_NUMERIC",
		root));
	setenv("LOCPATH", root, 1);
	cr_assert(setlocale(LC_NUMERIC, "comma"));
	cr_assert_str_eq(localeconv()->decimal_point, ",");
	unsetenv("LOCPATH");
	cr_expect_eq(value_of("max(1,5)+0.5"), 5.5);
	setlocale(LC_NUMERIC, "C");
	scratch_remove(root);
}

/* Writes a random tree with only the parentheses that it needs, and works it out on the way. */
struct writer {
	uint64_t seed;
	char text[FORMULA_MAX_LENGTH];
	char *at;
	bool null;
};

enum binding {
	SUM,
	PRODUCT,
	POWER,
	OPERAND
};

static size_t pick(struct writer *writer, size_t count)
{
	return random_next(&writer->seed) % count;
}

static void put(struct writer *writer, const char *text)
{
	writer->at = stpcpy(stpcpy(writer->at, text), pick(writer, 4) ? "" : " ");
}

// NOLINTBEGIN(misc-no-recursion)
static double write_tree(struct writer *writer, int depth, enum binding needed);

static double write_operation(struct writer *writer, int depth, enum binding needed)
{
	const char symbol[] = {"+-*/%^"[pick(writer, 6)], '\0'};
	enum binding own = *symbol == '^' ? POWER : strchr("+-", *symbol) ? SUM : PRODUCT;
	double a, b;

	put(writer, own < needed ? "(" : "");
	a = write_tree(writer, depth, own == POWER ? OPERAND : own);
	put(writer, symbol);
	b = write_tree(writer, depth, own == POWER ? POWER : own + 1);
	put(writer, own < needed ? ")" : "");
	const double results[] = {a + b, a - b, a * b, a / b, fmod(a, b), pow(a, b)};

	return results[strcspn("+-*/%^", symbol)];
}

static double write_call(struct writer *writer, int depth)
{
	size_t which = pick(writer, 4);
	double value;

	put(writer, (const char *[]){"min(", "MAX (", "sum(", "abs("}[which]);
	value = write_tree(writer, depth, SUM);
	for (size_t more = which < 3 ? pick(writer, 3) : 0; more; more--) {
		double next;

		put(writer, ",");
		next = write_tree(writer, depth, SUM);
		if (which == 2)
			value += next;
		else if ((next < value) == (which == 0))
			value = next;
	}
	put(writer, ")");
	return which == 3 ? fabs(value) : value;
}

static double write_tree(struct writer *writer, int depth, enum binding needed)
{
	size_t kind = pick(writer, depth ? 9 : 2), index = pick(writer, 4);
	double value;

	if (kind == 0) {
		put(writer, (const char *[]){"2", "1.5", "25E-1", "1.E+01"}[index]);
		value = (double[]){2, 1.5, 2.5, 10}[index];
	} else if (kind == 1) {
		put(writer, names[index]);
		value = inputs[index];
	} else if (kind == 2) {
		put(writer, "-");
		value = -write_tree(writer, depth - 1, OPERAND);
	} else {
		value = kind == 3 ? write_call(writer, depth - 1)
				  : write_operation(writer, depth - 1, needed);
	}
	writer->null |= !isfinite(value);
	return value;
}
// NOLINTEND(misc-no-recursion)

Test(formula, random_trees_keep_their_value)
{
	int numbers = 0;

	for (uint64_t seed = 0; seed < 4000; seed++) {
		struct writer writer = {.seed = seed, .at = writer.text};
		double expected = write_tree(&writer, 5, SUM), value = value_of(writer.text);

		if (writer.null ? !isnan(value) : value != expected)
			cr_assert_fail("%s is %g, not %g", writer.text, value, expected);
		numbers += !writer.null;
	}
	cr_expect(numbers > 1500 && numbers < 3900, "%d of them are numbers", numbers);
}

Test(formula, damaged_text_is_refused_with_a_place_or_has_a_value)
{
	static const char damage[] = "()\",.^-e9 \xc3\x97";
	int refused = 0;

	for (uint64_t seed = 0; seed < 10000; seed++) {
		struct writer writer = {.seed = seed, .at = writer.text};
		struct arena arena = {0};
		struct ktally_error error;
		struct formula formula;
		bool sound;
		char *text;

		write_tree(&writer, 3, SUM);
		text = strdup(writer.text);
		text[pick(&writer, strlen(text))] = damage[pick(&writer, sizeof(damage))];
		if (parse(&formula, &arena, text, &error)) {
			sound = error.code == EINVAL && !strncmp(error.message, "f.txt:7:", 8);
			refused++;
		} else {
			sound = !isinf(formula_value(&formula, inputs));
		}
		if (!sound)
			cr_assert_fail("%s", text);
		free(text);
		arena_free(&arena);
	}
	cr_expect(refused > 5000 && refused < 9900, "%d were refused", refused);
}
