/* SPDX-License-Identifier: BSD-2-Clause */
/* libmicrohttpd, loaded on first use: it brings GnuTLS, which would slow every verb's start. */
#pragma once

#include <microhttpd.h>

#define MICROHTTPD_FUNCTIONS(each)                                                                 \
	each(start_daemon) each(stop_daemon) each(run) each(get_timeout) each(get_daemon_info)     \
		each(get_connection_info) each(lookup_connection_value)                            \
			each(create_response_from_buffer) each(add_response_header)                \
				each(queue_response) each(destroy_response)

#define MICROHTTPD_POINTER(name) __typeof__(MHD_##name) *name;

struct microhttpd {
	MICROHTTPD_FUNCTIONS(MICROHTTPD_POINTER)
};

/* Complains and returns a status. The library stays loaded. */
int microhttpd_load(struct microhttpd *functions);
