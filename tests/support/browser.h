/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Headless Chromium for tests of pages, driven by its DevTools protocol over a socket pair. Clicks
 * and keys are real input events. Each function aborts the test if it fails.
 */
#pragma once

#include <stdbool.h>

struct browser;

/* Starts $KTALLY_BROWSER, or chromium from PATH. Skips the test if there is none. */
struct browser *browser_start(int width, int height);
/* Accepts NULL. */
void browser_stop(struct browser *browser);

/* Returns once the page has loaded. */
void browser_open(struct browser *browser, const char *url);
/* An expression's value as text, which lasts until the next call. A promise is waited for. */
const char *browser_run(struct browser *browser, const char *expression);
/* Sends any command, with its parameters as JSON. */
void browser_send(struct browser *browser, const char *method, const char *parameters);

/* `element` is an expression; the mouse goes to the middle of its value. */
void browser_hover(struct browser *browser, const char *element);
void browser_click(struct browser *browser, const char *element);
/* A key by its name in KeyboardEvent.key, such as "Enter", "ArrowUp" or "/". */
void browser_press(struct browser *browser, const char *key);
/* A key for each ASCII character. */
void browser_type(struct browser *browser, const char *text);

void browser_prefer_dark(struct browser *browser, bool dark);
/* Writes NAME.png to the directory $KTALLY_SCREENSHOTS, if that is set. */
void browser_screenshot(struct browser *browser, const char *name);

/* So far: uncaught exceptions, and errors that the browser logged, which --verbose prints. */
int browser_errors(const struct browser *browser);
/* So far: what was asked for, the opened pages included. */
int browser_requests(const struct browser *browser);
