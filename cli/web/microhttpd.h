/* SPDX-License-Identifier: BSD-2-Clause */
/* libmicrohttpd, loaded on first use: it brings GnuTLS, which would slow every verb's start. */
#pragma once

#include <gnutls/gnutls.h>
#include <microhttpd.h>

#define MICROHTTPD_FUNCTIONS(each)                                                                 \
	each(start_daemon) each(stop_daemon) each(run) each(get_timeout) each(get_daemon_info)     \
		each(get_connection_info) each(lookup_connection_value)                            \
			each(create_response_from_buffer) each(add_response_header)                \
				each(queue_response) each(destroy_response) each(add_connection)   \
					each(basic_auth_get_username_password) each(free)          \
						each(set_panic_func)

#define TLS_FUNCTIONS(each)                                                                        \
	each(certificate_allocate_credentials) each(certificate_free_credentials)                  \
		each(certificate_set_x509_key_mem) each(credentials_set) each(session_get_desc)    \
			each(record_get_direction) each(strerror) each(free)

#define MICROHTTPD_POINTER(name) __typeof__(MHD_##name) *name;
#define TLS_POINTER(name) __typeof__(gnutls_##name) *name;

struct microhttpd {
	MICROHTTPD_FUNCTIONS(MICROHTTPD_POINTER)
	struct {
		TLS_FUNCTIONS(TLS_POINTER)
	} tls; /* of the GnuTLS that the library is linked to */
};

/* Complains and returns a status. The library stays loaded. */
int microhttpd_load(struct microhttpd *functions);
