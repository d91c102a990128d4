// SPDX-License-Identifier: BSD-2-Clause
#include "support/browser.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/scratch.h"
#include "support/tool.h"

#define PATIENCE_SECONDS 120
#define COMMAND_FD 3
#define ANSWER_FD 4

struct browser {
	pid_t pid;
	FILE *channel;
	char *home;
	char session[64];
	int last_id;
	json_object *message; /* the latest */
	bool loaded;
	int errors;
	int requests;
};

/* "" for what is not there. */
static const char *text_at(json_object *object, const char *pointer)
{
	json_object *found = NULL;

	json_pointer_get(object, pointer, &found);
	return json_object_get_string(found) ?: "";
}

static void receive(struct browser *browser)
{
	const char *method;
	char *text = NULL;
	size_t size = 0;

	cr_assert_gt(getdelim(&text, &size, '\0', browser->channel), 0, "the browser went silent");
	json_object_put(browser->message);
	browser->message = json_tokener_parse(text);
	method = text_at(browser->message, "/method");
	browser->loaded |= strcmp(method, "Page.loadEventFired") == 0;
	browser->requests += strcmp(method, "Network.requestWillBeSent") == 0;
	if (strcmp(method, "Runtime.exceptionThrown") == 0 ||
	    strcmp(text_at(browser->message, "/params/entry/level"), "error") == 0) {
		cr_log_info("in the browser: %.800s", text);
		browser->errors++;
	}
	free(text);
}

void browser_send(struct browser *browser, const char *method, const char *parameters)
{
	char id[16];

	snprintf(id, sizeof(id), "%d", ++browser->last_id);
	cr_assert_gt(dprintf(fileno(browser->channel),
			     "{\"id\": %s, %s\"method\": \"%s\", \"params\": %s}%c", id,
			     browser->session, method, parameters, '\0'),
		     0);
	do
		receive(browser);
	while (strcmp(text_at(browser->message, "/id"), id) != 0);
	cr_assert(!*text_at(browser->message, "/error"), "%s: %s", method,
		  text_at(browser->message, "/error"));
}

static __attribute__((format(printf, 3, 4))) void
send_format(struct browser *browser, const char *method, const char *format, ...)
{
	char *parameters;
	va_list args;

	va_start(args, format);
	cr_assert_geq(vasprintf(&parameters, format, args), 0);
	va_end(args);
	browser_send(browser, method, parameters);
	free(parameters);
}

static void become_browser(const char *program, const char *home, int channel)
{
	int spare = fcntl(channel, F_DUPFD_CLOEXEC, ANSWER_FD + 1);
	int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	char profile[4096];

	snprintf(profile, sizeof(profile), "--user-data-dir=%s", home);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("HOME", home, 1);
	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	dup2(spare, COMMAND_FD);
	dup2(spare, ANSWER_FD);
	/* Chromium refuses to run as root inside its sandbox. */
	execlp(program, program, "--headless", "--remote-debugging-pipe", "--disable-gpu",
	       "--disable-quic", "--no-first-run", "--disable-background-networking",
	       "--disable-component-update", "--disable-sync", profile, "about:blank",
	       geteuid() == 0 ? "--no-sandbox" : NULL, NULL);
	_exit(127);
}

static void open_tab(struct browser *browser, int width, int height)
{
	browser_send(browser, "Target.createTarget", "{\"url\": \"about:blank\"}");
	send_format(browser, "Target.attachToTarget", "{\"targetId\": \"%s\", \"flatten\": true}",
		    text_at(browser->message, "/result/targetId"));
	snprintf(browser->session, sizeof(browser->session), "\"sessionId\": \"%s\", ",
		 text_at(browser->message, "/result/sessionId"));
	browser_send(browser, "Page.enable", "{}");
	browser_send(browser, "Runtime.enable", "{}");
	browser_send(browser, "Log.enable", "{}");
	browser_send(browser, "Network.enable", "{}");
	send_format(browser, "Emulation.setDeviceMetricsOverride",
		    "{\"width\": %d, \"height\": %d, \"deviceScaleFactor\": 1, \"mobile\": false}",
		    width, height);
}

struct browser *browser_start(int width, int height)
{
	const char *program = getenv("KTALLY_BROWSER") ?: "chromium";
	const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	struct browser *browser;
	int ends[2];

	tool_require(program);
	browser = calloc(1, sizeof(*browser));
	cr_assert(browser);
	browser->home = scratch_create();
	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	browser->pid = fork();
	if (browser->pid == 0)
		become_browser(program, browser->home, ends[1]);
	cr_assert_gt(browser->pid, 0);
	close(ends[1]);
	browser->channel = fdopen(ends[0], "r");
	open_tab(browser, width, height);
	return browser;
}

void browser_stop(struct browser *browser)
{
	if (!browser)
		return;
	/* The end of its commands makes it close down. */
	fclose(browser->channel);
	waitpid(browser->pid, NULL, 0);
	json_object_put(browser->message);
	scratch_remove(browser->home);
	free(browser);
}

void browser_open(struct browser *browser, const char *url)
{
	json_object *quoted = json_object_new_string(url);

	browser->loaded = false;
	send_format(browser, "Page.navigate", "{\"url\": %s}", json_object_to_json_string(quoted));
	json_object_put(quoted);
	cr_assert(!*text_at(browser->message, "/result/errorText"), "cannot open %s", url);
	while (!browser->loaded)
		receive(browser);
}

const char *browser_run(struct browser *browser, const char *expression)
{
	json_object *quoted = json_object_new_string(expression);

	send_format(browser, "Runtime.evaluate",
		    "{\"expression\": %s, \"returnByValue\": true, \"awaitPromise\": true}",
		    json_object_to_json_string(quoted));
	json_object_put(quoted);
	cr_assert(!*text_at(browser->message, "/result/exceptionDetails"), "%s: %s", expression,
		  text_at(browser->message, "/result/result/description"));
	return text_at(browser->message, "/result/result/value");
}

static void use_mouse(struct browser *browser, const char *element, bool clicks)
{
	static const char *const types[] = {"mouseMoved", "mousePressed", "mouseReleased"};
	char script[2048], place[128];

	snprintf(script, sizeof(script),
		 "(box => `\"x\": ${box.x + box.width / 2}, \"y\": ${box.y + box.height / 2}`)"
		 "((%s).getBoundingClientRect())",
		 element);
	snprintf(place, sizeof(place), "%s", browser_run(browser, script));
	for (size_t i = 0; i < (clicks ? 3 : 1); i++)
		send_format(browser, "Input.dispatchMouseEvent",
			    "{\"type\": \"%s\", %s, \"button\": \"%s\", \"clickCount\": %d}",
			    types[i], place, i ? "left" : "none", i > 0);
}

void browser_hover(struct browser *browser, const char *element)
{
	use_mouse(browser, element, false);
}

void browser_click(struct browser *browser, const char *element)
{
	use_mouse(browser, element, true);
}

/* The browser's own controls go by these codes. */
static int key_code(const char *key)
{
	static const char *const names[] = {
		[8] = "Backspace",  [9] = "Tab",      [13] = "Enter",	   [27] = "Escape",
		[37] = "ArrowLeft", [38] = "ArrowUp", [39] = "ArrowRight", [40] = "ArrowDown"};

	for (size_t code = 0; code < sizeof(names) / sizeof(names[0]); code++)
		if (names[code] && strcmp(names[code], key) == 0)
			return (int)code;
	return 0;
}

void browser_press(struct browser *browser, const char *key)
{
	json_object *quoted = json_object_new_string(key);
	const char *name = json_object_to_json_string(quoted);
	const char *text = strcmp(key, "Enter") == 0 ? "\"\\r\"" : key[1] ? "\"\"" : name;

	for (int up = 0; up < 2; up++)
		send_format(browser, "Input.dispatchKeyEvent",
			    "{\"type\": \"%s\", \"key\": %s, \"text\": %s, "
			    "\"windowsVirtualKeyCode\": %d}",
			    up ? "keyUp" : "keyDown", name, up ? "\"\"" : text, key_code(key));
	json_object_put(quoted);
}

void browser_type(struct browser *browser, const char *text)
{
	for (; *text; text++)
		browser_press(browser, (char[]){*text, '\0'});
}

void browser_prefer_dark(struct browser *browser, bool dark)
{
	send_format(browser, "Emulation.setEmulatedMedia",
		    "{\"features\": [{\"name\": \"prefers-color-scheme\", \"value\": \"%s\"}]}",
		    dark ? "dark" : "light");
	/* The page hears of it before its next frame. */
	browser_run(browser, "new Promise(requestAnimationFrame)");
}

void browser_screenshot(struct browser *browser, const char *name)
{
	if (!getenv("KTALLY_SCREENSHOTS"))
		return;
	browser_send(browser, "Page.captureScreenshot", "{}");
	scratch_write(browser->home, "screenshot", text_at(browser->message, "/result/data"));
	free(tool_run("base64 -d '%s/screenshot' >\"$KTALLY_SCREENSHOTS/%s.png\"", browser->home,
		      name));
}

int browser_errors(const struct browser *browser)
{
	return browser->errors;
}

int browser_requests(const struct browser *browser)
{
	return browser->requests;
}
