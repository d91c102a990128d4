/* SPDX-License-Identifier: BSD-2-Clause */
/* The terminal as a device: its modes, and output that does not wait for it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <termios.h>

struct tty {
	FILE *queue; /* what is written here goes out with tty_send() */
	char *queued;
	size_t queued_size;
	size_t sent_size;
	int output;
	bool shares_output; /* its flags are also those of other processes */
	int keyboard;	    /* -1 if there is none */
	bool has_keyboard;  /* in our modes */
	struct termios modes_before;
};

/* On standard output. Returns false when out of memory. */
bool tty_open(struct tty *tty);
void tty_close(struct tty *tty);

bool tty_in_foreground(const struct tty *tty);
/* Keys come singly and unechoed; Ctrl-C is still a signal. Only in the foreground. */
void tty_take_keyboard(struct tty *tty);
void tty_release_keyboard(struct tty *tty);

/* Gives up once nothing has gone out for `patience_ms`. Returns whether the queue is empty. */
bool tty_send(struct tty *tty, int patience_ms);
