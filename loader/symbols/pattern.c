// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <setjmp.h>
#include <string.h>

/* Keeps libiberty from declaring a basename() that clashes with libc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* What the demanglers write without its being spelt out in the mangled name. */
static const char implied_words[] =
	"std allocator basic_string char_traits basic_istream basic_ostream basic_iostream "
	"operator new delete co_await sizeof alignof typeid throw noexcept decltype auto nullptr "
	"static_cast dynamic_cast const_cast reinterpret_cast this true false void bool wchar_t "
	"char8_t char16_t char32_t unsigned short long ull __int128 __float128 double half "
	"decimal _Float bfloat _Complex _Imaginary _Sat _Accum _Fract __vector volatile restrict "
	"transaction_safe anonymous namespace lambda unnamed type parm default arg string literal "
	"abi clone non-virtual covariant return thunk to TLS init wrapper function for global "
	"constructors destructors keyed hidden alias initializer module template typename class "
	"closure shim as dyn mut fn unsafe extern str isize usize";

struct output {
	char *text;
	size_t length;
	bool overflowed;
	jmp_buf full;
};

static bool is_ascii(const char *piece, size_t length)
{
	while (length && isascii((unsigned char)piece[length - 1]))
		length--;
	return !length;
}

/*
 * Back references let a short name stand for an endless one. The demanglers work on the stack, but
 * for a Rust identifier beyond ASCII: that is on the heap, so the jump waits for the next piece.
 */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	if (output->overflowed)
		longjmp(output->full, 1);
	if (length >= SPELLING_SIZE - output->length) {
		if (is_ascii(piece, length))
			longjmp(output->full, 1);
		output->overflowed = true;
		return;
	}
	if (length)
		memcpy(output->text + output->length, piece, length);
	output->length += length;
	output->text[output->length] = '\0';
}

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/*
 * In Rust's newer scheme, "FG" or "DG" and a number declare that many lifetimes, and libiberty
 * counts through them, however many. The same letters occur in identifiers and hashes; they are
 * harmless if the name still parses without the "G".
 */
static bool has_endless_binder(const char *name, struct output *output)
{
	size_t length = strlen(name);
	char copy[SPELLING_SIZE];
	bool suspect = false;

	if (length >= sizeof(copy))
		return true;
	memcpy(copy, name, length + 1);
	for (char *at = strchr(copy, 'G'); at; at = strchr(at + 1, 'G')) {
		if (strchr("FD", at[-1]) && isalnum((unsigned char)at[1]) &&
		    isalnum((unsigned char)at[2])) {
			*at = 'g';
			suspect = true;
		}
	}
	if (suspect && !rust_demangle_callback(copy, 0, append, output))
		return true;
	output->length = 0;
	return false;
}

static bool demangle(const char *name, enum spelling spelling, struct output *output)
{
	int options = spelling == SPELLING_SHOWN      ? DMGL_PARAMS | DMGL_RET_DROP
		      : spelling == SPELLING_COMPLETE ? DMGL_PARAMS
						      : 0;

	if (setjmp(output->full))
		return false;
	if (name[1] == 'R' && has_endless_binder(name, output))
		return false;
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (rust_demangle_callback(name, spelling == SPELLING_COMPLETE ? DMGL_VERBOSE : 0, append,
				   output))
		return output->length;
	output->length = 0;
	return cplus_demangle_v3_callback(name, options | DMGL_ANSI, append, output) &&
	       output->length;
}

/* Cuts off the template arguments and ABI tags at the end. */
static void make_bare(char *text, size_t length)
{
	char *tag;

	if (text[length - 1] == '>') {
		size_t at = length, depth = 0;

		do {
			at--;
			depth += (text[at] == '>') - (text[at] == '<');
		} while (at && depth);
		if (at >= 2 && !strncmp(text + at - 2, "::", 2))
			at -= 2;
		if (at && !(at >= 8 && !strncmp(text + at - 8, "operator", 8)))
			text[at - (text[at - 1] == ' ')] = '\0';
	}
	while ((tag = strrchr(text, '[')) && text_after(tag, "[abi:") && !strstr(tag, "::"))
		*tag = '\0';
}

const char *name_spell(const char *name, enum spelling spelling, char text[SPELLING_SIZE])
{
	struct output output = {.text = text};

	if (!is_mangled(name) || !demangle(name, spelling, &output) || output.overflowed)
		return name;
	if (spelling == SPELLING_BARE)
		make_bare(text, output.length);
	return text;
}

size_t name_without_cold(const char *name)
{
	const char *suffix = strstr(name, ".cold"), *rest;

	if (!suffix)
		return strlen(name);
	rest = suffix + strlen(".cold");
	if (rest[0] == '.' && rest[1])
		rest += 1 + strspn(rest + 1, "0123456789");
	return *rest ? strlen(name) : (size_t)(suffix - name);
}

void pattern_prepare(struct pattern *pattern, const char *text, bool is_glob)
{
	*pattern = (struct pattern){.text = text, .is_glob = is_glob};
	/* What follows a bracket may be a set of characters, or a number in Rust's hash. */
	while (*text && *text != '[' && pattern->word_count < PATTERN_MAX_WORDS) {
		size_t length = strspn(text, LETTERS);

		if (length && !memmem(implied_words, sizeof(implied_words), text, length)) {
			pattern->words[pattern->word_count].start = text;
			pattern->words[pattern->word_count++].length = length;
		}
		text += length ? length : 1;
	}
}

bool pattern_matches_text(const struct pattern *pattern, const char *text)
{
	return pattern->is_glob ? !fnmatch(pattern->text, text, 0) : !strcmp(pattern->text, text);
}

static bool has_words(const struct pattern *pattern, const char *name)
{
	size_t length = strlen(name);

	for (size_t i = 0; i < pattern->word_count; i++)
		if (!memmem(name, length, pattern->words[i].start, pattern->words[i].length))
			return false;
	return true;
}

bool pattern_matches_name(const struct pattern *pattern, const char *name)
{
	char text[SPELLING_SIZE];

	if (pattern_matches_text(pattern, name))
		return true;
	if (!is_mangled(name) || !has_words(pattern, name))
		return false;
	for (enum spelling spelling = 0; spelling < SPELLING_COUNT; spelling++) {
		/* "std::*" does not mean every template that returns a std::string. */
		if (spelling == SPELLING_COMPLETE && pattern->is_glob)
			break;
		if (pattern_matches_text(pattern, name_spell(name, spelling, text)))
			return true;
	}
	return false;
}
