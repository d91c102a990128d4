/* SPDX-License-Identifier: BSD-2-Clause */
/* A read-only web server on loopback, run from the caller's own loop. It has no thread. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* One more connection ends the one that has waited longest. */
#define HTTP_MAX_CONNECTIONS 32
#define HTTP_MAX_REQUEST_BYTES 32768

struct http_server;
struct http_request;

struct http_route {
	const char *path;
	const char *content_type;
	/* Adds to a Content-Security-Policy that allows nothing; may be NULL. */
	const char *policy;
	void (*write)(void *context, const struct http_request *request, FILE *body);
};

struct http_options {
	uint16_t port; /* 0 picks a free one */
	const struct http_route *routes;
	size_t route_count;
	void *context;
	/* For a request to arrive and its answer to be taken, however they trickle; 0 is 30 s. */
	int patience_ms;
};

/* Complains and returns a status. The routes must outlast the server. */
int http_open(struct http_server **server, const struct http_options *options);
/* Accepts NULL. */
void http_close(struct http_server *server);

const char *http_url(const struct http_server *server);
/* Call http_run() when this is readable. */
int http_fd(const struct http_server *server);
/* Never blocks. Returns in how many milliseconds it wants another call, or -1. */
int http_run(struct http_server *server);

/* The value of ?name=, or NULL. */
const char *http_argument(const struct http_request *request, const char *name);
