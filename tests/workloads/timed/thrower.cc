// SPDX-License-Identifier: BSD-2-Clause
/*
 * Calls shop::relay(), which calls shop::risky(), 1,000 times; 100 of those throw through both.
 * With an argument, it first waits for a line before hold() and for another inside, and says "done"
 * each time.
 */
#include <cstdio>
#include <stdexcept>

static long sum;

static void await_line()
{
	std::puts("done");
	std::fflush(stdout);
	for (int byte = 0; byte != '\n' && byte != EOF;)
		byte = std::getchar();
}

namespace shop
{
struct guard {
	~guard()
	{
		sum++;
	}
};

[[gnu::noipa]] long risky(int value)
{
	if (value % 10 == 0)
		throw std::runtime_error("a tenth");
	return value;
}

[[gnu::noipa]] long relay(int value)
{
	guard counted;

	return risky(value) + 1;
}

[[gnu::noipa]] long attempt(int value)
{
	try {
		return relay(value);
	} catch (const std::runtime_error &) {
		return -1;
	}
}

[[gnu::noipa]] long price(int value)
{
	return value * 2L;
}

[[gnu::noipa]] long price(double value)
{
	return static_cast<long>(value * 3);
}

[[gnu::noipa]] long hold()
{
	await_line();
	return relay(0) + 1;
}
} // namespace shop

int main(int argc, char **)
{
	try {
		if (argc > 1) {
			await_line();
			shop::hold();
		}
	} catch (const std::runtime_error &) {
		sum = 0;
	}
	for (int i = 0; i < 1000; i++) {
		long result = shop::attempt(i);

		sum += result;
	}
	for (int i = 0; i < 30; i++)
		sum += i % 3 ? shop::price(i) : shop::price(i * 1.0);
	std::printf("sum %ld\n", sum);
	return 7;
}
