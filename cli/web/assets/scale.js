// SPDX-License-Identifier: BSD-2-Clause
// Ticks for axes, and numbers as people read them.
"use strict";

const PREFIXES = [[1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "K"], [1, ""]];
const DURATIONS = [[1e9, " s"], [1e6, " ms"], [1e3, " µs"], [1, " ns"]];
const CLOCK_STEPS = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const IN_FULL = new Intl.NumberFormat("en-US", {maximumFractionDigits: 3});

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const rounded = (value, digits) => Number(value.toPrecision(digits));

function roundStep(least, multiples = [1, 2, 5, 10]) {
	const power = 10 ** Math.floor(Math.log10(least));
	return power * (multiples.find(multiple => multiple * power >= least * (1 - 1e-9)) ?? 10);
}

// Holds 0, `low` and `high` in at most `parts` round steps; with `exactly`, in that many.
function valueScale(low, high, parts, exactly) {
	low = clamp(low, -1e300, 0);
	high = clamp(high, 0, 1e300);
	if (high - low < 1e-300)
		high = 1;
	for (let least = (high - low) / parts; ; ) {
		const step = roundStep(least, exactly ? [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10] : undefined);
		const first = Math.floor(low / step + 1e-9);
		const needed = Math.ceil(high / step - 1e-9) - first;

		if (needed <= parts) {
			const count = exactly ? parts : Math.max(needed, 2);
			const ticks = Array.from({length: count + 1}, (_, i) => (first + i) * step);
			return {low: ticks[0], high: ticks[count], ticks};
		}
		least = step * 1.01;
	}
}

function timeTicks({low, high}, most) {
	const least = (high - low) / most;
	const step = least > 5 && CLOCK_STEPS.find(each => each >= least) || roundStep(least);
	const first = Math.ceil(low / step - 1e-9);
	const count = clamp(Math.floor(high / step + 1e-9) - first + 1, 0, most + 1);
	const decimals = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 6);

	return Array.from({length: count}, (_, i) => (first + i) * step)
		.map(time => ({time, text: formatTime(time, decimals, high >= 120)}));
}

// "12.5 s", or as a clock "2:05".
function formatTime(seconds, decimals, asClock = seconds >= 120) {
	if (!asClock || seconds < 0)
		return `${seconds.toFixed(decimals)} s`;
	const total = Number(seconds.toFixed(decimals));
	const minutes = Math.floor(total / 60);
	const rest = (total % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");

	if (minutes < 60)
		return `${minutes}:${rest}`;
	return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

// "1.5K", or "20 ms" for the unit ns. Other units are left to the axis's title.
function formatShort(value, unit, digits = 3) {
	if (Number.isNaN(value))
		return "–";
	const size = Math.abs(rounded(value, digits));
	const steps = unit === "ns" ? DURATIONS : PREFIXES;
	const [factor, suffix] = steps.find(([least]) => size >= least) ?? steps.at(-1);
	const scaled = rounded(value / factor, digits);

	if (size >= 1e18 || (size > 0 && size < 1e-4))
		return rounded(value, digits).toExponential() + steps.at(-1)[1];
	return size ? scaled + suffix : "0";
}

// "1,523,007 MB/s"
function formatLong(value, unit) {
	if (Number.isNaN(value))
		return "no value";
	if (unit === "ns")
		return formatShort(value, unit, 6);
	const size = Math.abs(value);
	const text = size >= 1 && size < 1e18 ? IN_FULL.format(value) : String(rounded(value, 4));

	return unit ? `${text} ${unit.replace(/^1\//, "/")}` : text;
}
