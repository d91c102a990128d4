/* SPDX-License-Identifier: BSD-2-Clause */
/* A read-only web server, run from the caller's own loop. It has no thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Of clients that have been let in, and again of those that have not. One more ends another. */
#define HTTP_MAX_CONNECTIONS 32
/* Answers that wait to be taken. Two are kept whatever their size. */
#define HTTP_MAX_HELD_BYTES (32 << 20)
#define HTTP_MAX_REQUEST_BYTES 32768

struct http_server;
struct http_request;

struct http_route {
	const char *path;
	const char *content_type;
	/* Adds to a Content-Security-Policy that allows nothing; may be NULL. */
	const char *policy;
	void (*write)(void *context, const struct http_request *request, FILE *body);
	void *context; /* NULL is the options' */
	bool open;     /* needs no token, nor in HTTP/1.0 a Host header */
	/* Is costly and the same for all, so requests that were already waiting get one answer. */
	bool shared;
};

/* Who may ask. It is copied, and the files are read, before the call returns. */
struct http_access {
	const char *const *hosts; /* names that the Host header may have, beside addresses */
	size_t host_count;
	const char *token_file; /* NULL if no bearer token is wanted */
	const char *tls_cert;	/* both or neither */
	const char *tls_key;
};

struct http_options {
	const char *listen; /* "ADDRESS:PORT"; NULL is loopback, and then the next */
	uint16_t port;	    /* 0 picks a free one */
	struct http_access access;
	const struct http_route *routes;
	size_t route_count;
	void *context;
	/* For a request to arrive, and for its answer to be taken, however they trickle; 0 is 30 s.
	 */
	int patience_ms;
};

/* Complains and returns a status. The routes must outlast the server. */
int http_open(struct http_server **server, const struct http_options *options);
/* Takes a new address or access. After a complaint the old ones stay. The routes do not change. */
int http_reload(struct http_server *server, const struct http_options *options);
/* Complains as http_open() would about the address and the files, without listening. */
int http_check(const struct http_options *options);
/* Accepts NULL. */
void http_close(struct http_server *server);

const char *http_url(const struct http_server *server);
/* Call http_run() when this is readable. A reload does not change it. */
int http_fd(const struct http_server *server);
/*
 * Never blocks, and returns once a client has had a route written. The result says in how many
 * milliseconds it wants another call, or is -1.
 */
int http_run(struct http_server *server);

/* The value of ?name=, or NULL. */
const char *http_argument(const struct http_request *request, const char *name);
/* The body of an answer to HEAD is dropped, so a route may write none. */
bool http_is_head(const struct http_request *request);
/* For a route whose answer is not 200. */
void http_set_status(const struct http_request *request, unsigned int status);
