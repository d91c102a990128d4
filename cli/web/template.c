// SPDX-License-Identifier: BSD-2-Clause
#include "web/template.h"

#include <string.h>

#include "base/embed.h"

EMBED(page_css, "cli/web/assets/page.css");
EMBED(page_css_digest, "cli/web/assets/page.css.sha256");
EMBED(chart_css, "cli/web/assets/chart.css");
EMBED(chart_css_digest, "cli/web/assets/chart.css.sha256");
EMBED(scale_js, "cli/web/assets/scale.js");
EMBED(scale_js_digest, "cli/web/assets/scale.js.sha256");
EMBED(chart_js, "cli/web/assets/chart.js");
EMBED(chart_js_digest, "cli/web/assets/chart.js.sha256");
EMBED(panel_js, "cli/web/assets/panel.js");
EMBED(panel_js_digest, "cli/web/assets/panel.js.sha256");
EMBED(page_js, "cli/web/assets/page.js");
EMBED(page_js_digest, "cli/web/assets/page.js.sha256");

static const struct template_part shared_parts[] = {
	{"page.css", page_css, page_css_digest},
	{"chart.css", chart_css, chart_css_digest},
	{"scale.js", scale_js, scale_js_digest},
	{"chart.js", chart_js, chart_js_digest},
	{"panel.js", panel_js, panel_js_digest},
	{"page.js", page_js, page_js_digest},
	{0},
};

static const char head[] =
	"<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"base-uri 'none'; form-action 'none'; {{policy}}\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta name=\"color-scheme\" content=\"light dark\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n"
	"<style>{{page.css}}</style>\n"
	"<style>{{chart.css}}</style>";

static void append(char policy[TEMPLATE_POLICY_SIZE], const char *text)
{
	size_t used = strlen(policy);

	snprintf(policy + used, TEMPLATE_POLICY_SIZE - used, "%s", text);
}

static void allow(char policy[TEMPLATE_POLICY_SIZE], const struct template_part *parts,
		  const char *extension)
{
	for (; parts->name; parts++) {
		if (!strstr(parts->name, extension))
			continue;
		append(policy, " 'sha256-");
		append(policy, parts->digest);
		append(policy, "'");
	}
}

void template_policy(const struct page_template *page, bool live, char policy[TEMPLATE_POLICY_SIZE])
{
	policy[0] = '\0';
	append(policy, "style-src");
	allow(policy, shared_parts, ".css");
	allow(policy, page->parts, ".css");
	append(policy, "; script-src");
	allow(policy, shared_parts, ".js");
	allow(policy, page->parts, ".js");
	append(policy, "; img-src data:; connect-src ");
	append(policy, live ? "'self'" : "'none'");
	append(policy, "; require-trusted-types-for 'script'");
}

static bool skip_marker(const char **text, const char *name)
{
	size_t length = strlen(name);
	bool found = strncmp(*text, "{{", 2) == 0 && strncmp(*text + 2, name, length) == 0 &&
		     strncmp(*text + 2 + length, "}}", 2) == 0;

	*text += found ? length + strlen("{{}}") : 0;
	return found;
}

static void write_part(const char **text, const struct template_part *parts, FILE *stream)
{
	for (; parts->name; parts++)
		if (skip_marker(text, parts->name))
			fputs(parts->text, stream);
}

static void expand(const char *html, const struct page_template *page, const char *policy,
		   const void *context, FILE *stream)
{
	for (const char *at = html; *at; putc(*at++, stream)) {
		if (skip_marker(&at, "head"))
			expand(head, page, policy, context, stream);
		if (skip_marker(&at, "policy"))
			fputs(policy, stream);
		if (page->write_data && skip_marker(&at, "data"))
			page->write_data(context, stream);
		write_part(&at, shared_parts, stream);
		write_part(&at, page->parts, stream);
	}
}

void template_write(const struct page_template *page, bool live, const void *context, FILE *stream)
{
	char policy[TEMPLATE_POLICY_SIZE];

	template_policy(page, live, policy);
	expand(page->html, page, policy, context, stream);
}
