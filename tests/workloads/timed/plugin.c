// SPDX-License-Identifier: BSD-2-Clause
/* A library that is only ever loaded with dlopen. */
long plugin_work(long value);

long plugin_work(long value)
{
	return value * 7;
}
