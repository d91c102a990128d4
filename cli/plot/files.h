/* SPDX-License-Identifier: BSD-2-Clause */
/* A plot as a file. The caller checks the stream for errors. */
#pragma once

#include "plot/plot.h"

void plot_write_svg(const struct plot *plot, FILE *stream);
/* Commands and data that draw it once; several in a row make a live plot. */
void plot_write_gnuplot(const struct plot *plot, FILE *stream);
/* The web page, with the data in it. */
void plot_write_html(const struct plot *plot, FILE *stream);
