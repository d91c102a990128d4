// SPDX-License-Identifier: BSD-2-Clause
/*
 * Each connection has a daemon of its own, which costs a descriptor. A shared one runs all its
 * connections at once, and cannot tell a stalled TLS handshake from work that it has in hand.
 */
#include <errno.h>
#include <linux/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "clock.h"
#include "web/http_server.h"

#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"
/* Otherwise the kernel keeps megabytes for each client that does not read. */
#define MAX_UNSENT_BYTES (128 << 10)
/* Lets a distant client's first acknowledgement arrive before it counts as slow. */
#define HEAD_START_BYTES (64 << 10)
/* The kernel times arrivals in ticks, which may also come late. */
#define TICK_SLACK_MS 50

static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
			  enum MHD_ConnectionNotificationCode event)
{
	struct http_client *client = context;
	const struct microhttpd *mhd = &client->server->mhd;

	(void)unused;
	client->closed = event == MHD_CONNECTION_NOTIFY_CLOSED;
	if (client->closed || !client->certificate)
		return;
	client->handshake = mhd->get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
				    ->tls_session;
	mhd->tls.credentials_set(client->handshake, GNUTLS_CRD_CERTIFICATE,
				 client->certificate->credentials);
}

static void on_answered(void *context, struct MHD_Connection *connection, void **unused,
			enum MHD_RequestTerminationCode how)
{
	struct http_client *client = context;

	(void)connection, (void)unused, (void)how;
	client->waiting_since_ns = monotonic_ns();
	client->answered_ns = 0;
	client->held_bytes = 0;
	client->held = NULL;
}

/* Keeps each daemon from parsing the key again. on_connection() replaces it before any use. */
static int no_certificate(void)
{
	return -1;
}

static struct MHD_Daemon *start_daemon(struct http_client *client, bool tls)
{
	const struct MHD_OptionItem settings[] = {
		{MHD_OPTION_CONNECTION_MEMORY_LIMIT, HTTP_MAX_REQUEST_BYTES, NULL},
		{MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, client},
		{MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_answered, client},
		{tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_VERSIONS},
		{MHD_OPTION_HTTPS_CERT_CALLBACK, 0, no_certificate},
		{MHD_OPTION_END, 0, NULL},
	};
	unsigned int flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | (tls ? MHD_USE_TLS : 0);

	return client->server->mhd.start_daemon(flags, 0, NULL, NULL, http_answer, client,
						MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
}

static int daemon_fd(const struct http_client *client)
{
	return client->server->mhd.get_daemon_info(client->daemon, MHD_DAEMON_INFO_EPOLL_FD)
		->epoll_fd;
}

static int take_socket(struct http_server *server, struct http_client *client)
{
	struct epoll_event event = {EPOLLIN, {.ptr = client}};
	socklen_t size = sizeof(client->peer);

	if (epoll_ctl(server->epoll, EPOLL_CTL_ADD, daemon_fd(client), &event))
		return errno;
	client->fd =
		accept4(server->listener, &client->peer.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (client->fd < 0)
		return errno;
	setsockopt(client->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT_BYTES},
		   sizeof(int));
	/* The library closes the socket, also when this fails. */
	if (!server->mhd.add_connection(client->daemon, client->fd, &client->peer.any, size))
		return ENOMEM;
	/* From version 1.0 on, it only queues the socket, and watches it after its next run. */
	client->ready = true;
	return 0;
}

int http_client_accept(struct http_server *server, struct http_client *client)
{
	int err;

	*client = (struct http_client){.server = server, .waiting_since_ns = monotonic_ns()};
	/* The daemon comes first, so that a client stays in the queue while descriptors are short.
	 */
	client->daemon = start_daemon(client, server->guard.certificate);
	if (!client->daemon)
		return EMFILE;
	client->certificate = server->guard.certificate;
	if (client->certificate)
		client->certificate->users++;
	err = take_socket(server, client);
	if (err)
		http_client_close(client);
	return err;
}

void http_client_close(struct http_client *client)
{
	struct http_server *server = client->server;

	/* A reset also drops what the kernel has yet to send. */
	if (client->answered_ns && !client->closed)
		setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			   sizeof(struct linger));
	epoll_ctl(server->epoll, EPOLL_CTL_DEL, daemon_fd(client), NULL);
	server->mhd.stop_daemon(client->daemon);
	http_certificate_release(client->certificate, &server->mhd);
	*client = (struct http_client){0};
}

static bool is_shaking_hands(struct http_client *client)
{
	const struct microhttpd *mhd = &client->server->mhd;
	char *agreed = client->handshake ? mhd->tls.session_get_desc(client->handshake) : NULL;

	if (agreed) {
		(*mhd->tls.free)(agreed);
		client->handshake = NULL;
	}
	return client->handshake;
}

static bool has_work(struct http_client *client)
{
	const struct microhttpd *mhd = &client->server->mhd;
	struct pollfd socket = {client->fd, POLLIN, 0};
	MHD_UNSIGNED_LONG_LONG unused;

	/* The library was given no timeout, so it names one only when it has work in hand. */
	if (!is_shaking_hands(client))
		return mhd->get_timeout(client->daemon, &unused) == MHD_YES;
	/* During a handshake, version 0.9.75 always claims to have some. */
	if (mhd->tls.record_get_direction(client->handshake))
		socket.events = POLLOUT;
	return poll(&socket, 1, 0) > 0;
}

void http_client_run(struct http_client *client)
{
	client->server->mhd.run(client->daemon);
	if (client->closed || (client->outdated && !client->answered_ns))
		http_client_close(client);
	else
		client->ready = has_work(client);
}

/* All zero after a failure. */
static struct tcp_info ask_kernel(const struct http_client *client)
{
	struct tcp_info info = {0};

	getsockopt(client->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
	return info;
}

static uint64_t bytes_taken(const struct http_client *client)
{
	return ask_kernel(client).tcpi_bytes_acked;
}

bool http_client_asked_before(const struct http_client *client, int64_t then_ns)
{
	int64_t silent_ms = (int64_t)ask_kernel(client).tcpi_last_data_recv - TICK_SLACK_MS;

	return monotonic_ns() - silent_ms * PARSE_MILLISECOND_NS < then_ns;
}

void http_client_hold(struct http_client *client, const struct http_page *page)
{
	client->answered_ns = monotonic_ns();
	/* A request may come at the very end of a kept connection's wait. */
	client->waiting_since_ns = client->answered_ns;
	client->taken_before = bytes_taken(client);
	client->held_bytes = page->size;
	client->held = page->response;
}

double http_client_pace(const struct http_client *client, int64_t now_ns)
{
	return (double)(bytes_taken(client) - client->taken_before + HEAD_START_BYTES) *
	       PARSE_SECOND_NS / (double)(now_ns - client->answered_ns + 1);
}
