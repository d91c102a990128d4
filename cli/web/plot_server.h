/* SPDX-License-Identifier: BSD-2-Clause */
/* A plot in the browser, served on loopback from the caller's own loop. */
#pragma once

#include "plot/plot.h"

struct plot_server;

/* Port 0 picks a free one. `plot` must outlast the server. Returns a status. */
int plot_server_open(struct plot_server **server, const struct plot *plot, uint16_t port);
/* If the plot has ended while a page follows it, serves for up to half a second more. */
void plot_server_close(struct plot_server *server);

const char *plot_server_url(const struct plot_server *server);
/* Call plot_server_run() when this is readable, and after the plot has changed. */
int plot_server_fd(const struct plot_server *server);
/* Never blocks. Returns in how many milliseconds it wants another call, or -1. */
int plot_server_run(struct plot_server *server);
