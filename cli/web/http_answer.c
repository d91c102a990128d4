// SPDX-License-Identifier: BSD-2-Clause
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "clock.h"
#include "web/http_gzip.h"
#include "web/http_server.h"

#define MIN_GZIP_BYTES 4096
#define KEEP_PAGE_NS PARSE_SECOND_NS
#define BEARER "Bearer "
#define POLICY "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct http_request {
	struct http_server *server;
	struct http_client *client;
	struct MHD_Connection *connection;
	const char *method;
	unsigned int *status;
};

bool http_is_head(const struct http_request *request)
{
	return strcmp(request->method, "HEAD") == 0;
}

void http_set_status(const struct http_request *request, unsigned int status)
{
	*request->status = status;
}

static const char *header(const struct http_request *request, const char *name)
{
	return request->server->mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND,
							    name);
}

const char *http_argument(const struct http_request *request, const char *name)
{
	return request->server->mhd.lookup_connection_value(request->connection,
							    MHD_GET_ARGUMENT_KIND, name);
}

static bool add_headers(const struct microhttpd *mhd, struct MHD_Response *response,
			unsigned int status, const struct http_route *route, bool packed)
{
	bool challenge = status == MHD_HTTP_UNAUTHORIZED;
	char policy[1024];
	const char *const headers[][2] = {
		{"Content-Type", route ? route->content_type : "text/plain; charset=utf-8"},
		{"Content-Encoding", packed ? "gzip" : NULL},
		{"Content-Security-Policy", policy},
		{"X-Content-Type-Options", "nosniff"},
		{"Cross-Origin-Resource-Policy", "same-origin"},
		{"Referrer-Policy", "no-referrer"},
		{"Cache-Control", "no-store"},
		{"Vary", "Accept-Encoding"},
		{"Allow", "GET, HEAD"},
		{"WWW-Authenticate", challenge ? "Bearer realm=\"ktally\"" : NULL},
		{"WWW-Authenticate", challenge ? "Basic realm=\"ktally\"" : NULL},
	};
	bool ready = true;

	snprintf(policy, sizeof(policy), POLICY "; %s",
		 route && route->policy ? route->policy : "");
	for (size_t i = 0; ready && i < sizeof(headers) / sizeof(headers[0]); i++)
		if (headers[i][1])
			ready = mhd->add_response_header(response, headers[i][0], headers[i][1]);
	return ready;
}

static enum MHD_Result refuse(const struct http_request *request, unsigned int status,
			      const char *why)
{
	const struct microhttpd *mhd = &request->server->mhd;
	struct MHD_Response *response =
		mhd->create_response_from_buffer(strlen(why), (void *)why, MHD_RESPMEM_PERSISTENT);
	bool sent;

	if (!response)
		return MHD_NO;
	sent = add_headers(mhd, response, status, NULL, false) &&
	       mhd->queue_response(request->connection, status, response);
	mhd->destroy_response(response);
	return sent ? MHD_YES : MHD_NO;
}

/* Free `*bytes` in either case. */
static bool write_route(const struct http_request *request, const struct http_route *route,
			char **bytes, size_t *size)
{
	FILE *body = open_memstream(bytes, size);
	bool failed;

	if (!body)
		return false;
	route->write(route->context ?: request->server->context, request, body);
	request->server->wrote_route = true;
	failed = ferror(body);
	return fclose(body) == 0 && !failed;
}

/* Connections that are sending it keep it until they are done. */
static void drop_page(const struct microhttpd *mhd, struct http_page *page)
{
	if (page->response)
		mhd->destroy_response(page->response);
	*page = (struct http_page){0};
}

void http_drop_kept(struct http_server *server)
{
	drop_page(&server->mhd, &server->kept[0]);
	drop_page(&server->mhd, &server->kept[1]);
	server->kept_until_ns = 0;
}

/* Leaves the page without a response if memory is short. */
static void renew_page(const struct http_request *request, const struct http_route *route,
		       bool may_pack, struct http_page *page)
{
	const struct microhttpd *mhd = &request->server->mhd;
	bool packed = false;
	char *bytes = NULL;

	drop_page(mhd, page);
	*page = (struct http_page){.route = route, .begun_ns = monotonic_ns()};
	if (write_route(request, route, &bytes, &page->size)) {
		packed = may_pack && page->size >= MIN_GZIP_BYTES && http_gzip(&bytes, &page->size);
		page->response =
			mhd->create_response_from_buffer(page->size, bytes, MHD_RESPMEM_MUST_FREE);
	}
	page->status = *request->status;
	if (!page->response)
		free(bytes);
	else if (!add_headers(mhd, page->response, page->status, route, packed))
		drop_page(mhd, page);
}

/* A page that was begun after a request arrived is as fresh as that request can expect. */
static enum MHD_Result answer(const struct http_request *request, const struct http_route *route)
{
	struct http_server *server = request->server;
	bool may_pack = http_gzip_accepted(header(request, "Accept-Encoding"));
	struct http_page own = {0}, *page = &own;
	enum MHD_Result result;

	if (route->shared && !http_is_head(request))
		page = &server->kept[may_pack];
	if (page->response && page->route == route &&
	    http_client_asked_before(request->client, page->begun_ns))
		server->wrote_route = server->reused_page = true;
	else
		renew_page(request, route, may_pack, page);
	if (!page->response)
		return refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.\n");
	if (page != &own)
		server->kept_until_ns = monotonic_ns() + KEEP_PAGE_NS;
	http_client_hold(request->client, page);
	result = server->mhd.queue_response(request->connection, page->status, page->response);
	drop_page(&server->mhd, &own);
	return result;
}

static bool has_body(const struct http_request *request)
{
	const char *length = header(request, "Content-Length");

	return header(request, "Transfer-Encoding") || (length && strcmp(length, "0") != 0);
}

/* A browser cannot send a bearer token, but asks for a password. */
static bool has_token(const struct http_request *request)
{
	const struct http_server *server = request->server;
	const char *offered = header(request, "Authorization");
	char *user, *password = NULL;
	bool good;

	if (!offered)
		return false;
	if (strncasecmp(offered, BEARER, strlen(BEARER)) == 0) {
		offered += strlen(BEARER);
		return http_guard_is_token(&server->guard, offered + strspn(offered, " "));
	}
	user = server->mhd.basic_auth_get_username_password(request->connection, &password);
	if (!user)
		return false;
	good = password && http_guard_is_token(&server->guard, password);
	server->mhd.free(user);
	server->mhd.free(password);
	return good;
}

static const struct http_route *find_route(const struct http_server *server, const char *path)
{
	for (size_t i = 0; i < server->route_count; i++)
		if (strcmp(path, server->routes[i].path) == 0)
			return &server->routes[i];
	return NULL;
}

/* Load balancers' checks name no host, which a browser always does. */
static bool has_good_host(const struct http_request *request, const struct http_route *route,
			  const char *version)
{
	const char *host = header(request, "Host");

	if (!host)
		return route && route->open && strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
	return http_guard_allows_host(&request->server->guard, host);
}

enum MHD_Result http_answer(void *context, struct MHD_Connection *connection, const char *path,
			    const char *method, const char *version, const char *upload,
			    size_t *upload_size, void **seen)
{
	struct http_client *client = context;
	struct http_server *server = client->server;
	unsigned int status = MHD_HTTP_OK;
	const struct http_request request = {server, client, connection, method, &status};
	const struct http_route *route = find_route(server, path);
	bool admitted = !server->guard.token || has_token(&request);

	(void)upload, (void)upload_size;
	if (client->outdated)
		return MHD_NO;
	if (!has_good_host(&request, route, version))
		return refuse(&request, MHD_HTTP_FORBIDDEN,
			      "This host name is not allowed. Use the address that ktally listens "
			      "on, or give the name to `ktally serve --allow-host NAME`.\n");
	if (strcmp(method, "GET") != 0 && !http_is_head(&request))
		return refuse(&request, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET or HEAD.\n");
	if (has_body(&request))
		return refuse(&request, MHD_HTTP_BAD_REQUEST, "A request cannot have a body.\n");
	if (!admitted && !(route && route->open))
		return refuse(
			&request, MHD_HTTP_UNAUTHORIZED,
			"Send the token as a bearer token, or as the password of any user.\n");
	/* An answer to the library's first call would end the connection. */
	if (!*seen) {
		*seen = server;
		return MHD_YES;
	}
	if (!route)
		return refuse(&request, MHD_HTTP_NOT_FOUND, "No such page.\n");
	client->admitted |= admitted;
	return answer(&request, route);
}
