// SPDX-License-Identifier: BSD-2-Clause
#include "web/plot_page.h"

#include <string.h>

#include "base/embed.h"
#include "plot/files.h"
#include "web/plot_json.h"

EMBED(plot_html, "cli/web/assets/plot.html");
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
EMBED(plot_js, "cli/web/assets/plot.js");
EMBED(plot_js_digest, "cli/web/assets/plot.js.sha256");

void plot_page_policy(char policy[PLOT_PAGE_POLICY_SIZE], bool live)
{
	snprintf(policy, PLOT_PAGE_POLICY_SIZE,
		 "style-src 'sha256-%s' 'sha256-%s'; "
		 "script-src 'sha256-%s' 'sha256-%s' 'sha256-%s' 'sha256-%s'; "
		 "img-src data:; connect-src '%s'; require-trusted-types-for 'script'",
		 page_css_digest, chart_css_digest, scale_js_digest, chart_js_digest,
		 panel_js_digest, plot_js_digest, live ? "self" : "none");
}

static bool skip(const char **text, const char *prefix)
{
	bool found = strncmp(*text, prefix, strlen(prefix)) == 0;

	*text += found ? strlen(prefix) : 0;
	return found;
}

void plot_page_write(const struct plot *plot, FILE *stream, const char *cursor_name)
{
	char policy[PLOT_PAGE_POLICY_SIZE];
	const char *const parts[][2] = {
		{"{{policy}}", policy},	      {"{{page.css}}", page_css},
		{"{{chart.css}}", chart_css}, {"{{scale.js}}", scale_js},
		{"{{chart.js}}", chart_js},   {"{{panel.js}}", panel_js},
		{"{{plot.js}}", plot_js},
	};

	plot_page_policy(policy, cursor_name);
	for (const char *at = plot_html; *at; putc(*at++, stream)) {
		if (skip(&at, "{{data}}"))
			plot_write_json(plot, stream, cursor_name, NULL);
		for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
			if (skip(&at, parts[i][0]))
				fputs(parts[i][1], stream);
	}
}

void plot_write_html(const struct plot *plot, FILE *stream)
{
	plot_page_write(plot, stream, NULL);
}
