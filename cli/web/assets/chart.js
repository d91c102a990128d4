// SPDX-License-Identifier: BSD-2-Clause
// Curves over time on two axes. A curve is drawn with at most three points per pixel of width, so
// stroking costs what the window holds. Needs scale.js and chart.css; knows nothing of its page.
"use strict";

const BLEED = 4; // of the canvas, above and below the area, as in chart.css
const SIDES = ["left", "right"];
const CROWDED_POINTS = 12000;
const SHORTEST_DRAG = 5;
const SCROLL_REST_MS = 400;

function make(parent, tag, className = "", text = "") {
	const child = parent.appendChild(document.createElement(tag));

	child.className = className;
	child.textContent = text;
	return child;
}

// Leaves a selection in the text alone when nothing has changed.
function setText(element, text) {
	if (element.textContent !== (text ?? ""))
		element.textContent = text;
}

class Curve {
	times = []; // in seconds, rising
	values = []; // NaN is a gap
	label = "";
	side = "left";
	color = 0; // an index into --curves
	coverage = 1;
	hidden = false;

	// Replaces the points at that time and later.
	add(time, value) {
		while (this.times.length && this.times.at(-1) >= time) {
			this.times.pop();
			this.values.pop();
		}
		this.times.push(time);
		this.values.push(value);
	}

	countBefore(time) {
		let low = 0;

		for (let high = this.times.length; low < high; ) {
			const middle = (low + high) >> 1;

			if (this.times[middle] < time)
				low = middle + 1;
			else
				high = middle;
		}
		return low;
	}

	// The points in view and one on either side, as [first, end).
	within({low, high}) {
		if (!(this.times[0] <= high && this.times.at(-1) >= low))
			return [0, 0];
		const first = this.countBefore(low);

		return [this.times[first] > low ? Math.max(first - 1, 0) : first,
			Math.min(this.countBefore(high) + 1, this.times.length)];
	}

	// The index of the point nearest to `time`; -1 well before the first or after the last.
	nearest(time, slack) {
		const {times} = this;
		const after = this.countBefore(time);

		if (after > 0 && after < times.length)
			return time - times[after - 1] < times[after] - time ? after - 1 : after;
		const [end, inner] = after ? [after - 1, after - 2] : [0, 1];
		const reach = Math.max(slack, Math.abs(times[end] - times[inner]) / 2 || 0);

		return Math.abs(time - times[end]) <= reach ? end : -1;
	}
}

class Chart {
	static scrolledAt = -Infinity;

	curves = [];
	axes = {left: {}, right: {}};
	view = {low: 0, high: 1};
	scales = {};
	colors = [];
	stressed = null; // a curve that stands out
	pointer = null; // {x, y} in the window, while it is over the area
	drag = null;

	// `owner` decides what is shown: it has zoom(view or null), point() and redraw().
	constructor(parent, owner) {
		const root = make(parent, "div", "chart");
		const titles = make(root, "div", "titles");

		this.owner = owner;
		this.titles = {};
		this.ticks = {};
		for (const name of [...SIDES, "time"]) {
			this.titles[name] = make(name === "time" ? root : titles, "p", `title ${name}`);
			this.ticks[name] = make(root, "div", `ticks ${name}`);
		}
		this.area = make(root, "div", "area");
		this.canvas = make(this.area, "canvas");
		this.crosshair = make(this.area, "div", "crosshair");
		this.selection = make(this.area, "div", "selection");
		this.dots = make(this.area, "div", "dots");
		this.crosshair.hidden = this.selection.hidden = true;
		this.listen();
		new ResizeObserver(() => owner.redraw()).observe(this.area);
	}

	// An axis is {title, unit}.
	setAxes(left, right, timeTitle) {
		this.axes = {left, right};
		for (const side of SIDES) {
			const {title, unit} = this.axes[side];
			const plain = !title || !unit || unit === "ns" || title === unit ||
				title.includes(`[${unit}]`);

			setText(this.titles[side], plain ? title : `${title} [${unit}]`);
		}
		setText(this.titles.time, timeTitle?.replace(/ \[s\]$/, "")); // ticks have their own units
	}

	get shown() { return this.curves.filter(curve => !curve.hidden); }
	colorOf(curve) { return this.colors[curve.color % this.colors.length]; }
	xOf(time) { return (time - this.view.low) / (this.view.high - this.view.low) * this.width; }

	yOf(value, side) {
		const {low, high} = this.scales[side];

		return (high - value) / (high - low) * this.height;
	}

	timeAt(windowX, {low, high} = this.view) {
		const {x, width} = this.area.getBoundingClientRect();

		return low + clamp((windowX - x) / width, 0, 1) * (high - low);
	}

	// ---- Drawing ----

	draw(view) {
		const style = getComputedStyle(this.area);

		this.view = view;
		this.colors = style.getPropertyValue("--curves").trim().split(/\s+/);
		({width: this.width, height: this.height} = this.area.getBoundingClientRect());
		if (!this.width || !this.height)
			return;
		const context = this.clear();
		const points = this.chooseScales();

		this.drawGrid(context, style);
		this.drawCurves(context, points > CROWDED_POINTS);
	}

	clear() {
		const {canvas} = this;
		const context = canvas.getContext("2d");
		const width = Math.round(this.width * devicePixelRatio);
		const height = Math.round((this.height + 2 * BLEED) * devicePixelRatio);

		if (canvas.width !== width || canvas.height !== height)
			Object.assign(canvas, {width, height});
		context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, BLEED * devicePixelRatio);
		context.clearRect(0, -BLEED, width, height);
		return context;
	}

	// Both sides share the grid's lines. Returns the number of points in view.
	chooseScales() {
		let parts = clamp(Math.floor(this.height / 32), 2, 8);
		let points = 0;

		this.scales = {};
		for (const side of SIDES) {
			const curves = this.shown.filter(curve => curve.side === side);
			let low = 0, high = 0;

			for (const curve of curves) {
				const [first, end] = curve.within(this.view);
				const {values} = curve;

				for (let i = first; i < end; i++) {
					if (values[i] < low)
						low = values[i];
					if (values[i] > high)
						high = values[i];
				}
				points += end - first;
			}
			if (curves.length) {
				this.scales[side] = valueScale(low, high, parts, "left" in this.scales);
				parts = this.scales[side].ticks.length - 1;
			}
		}
		return points;
	}

	drawGrid(context, style) {
		const thickness = Math.max(1, Math.floor(devicePixelRatio)) / devicePixelRatio;
		const sharp = place => Math.round(place * devicePixelRatio) / devicePixelRatio;

		Object.values(this.ticks).forEach(ticks => ticks.replaceChildren());
		context.fillStyle = style.getPropertyValue("--grid");
		for (const {time, text} of timeTicks(this.view, Math.max(2, Math.floor(this.width / 80)))) {
			context.fillRect(sharp(this.xOf(time)), 0, thickness, this.height);
			make(this.ticks.time, "span", "", text).style.left = `${this.xOf(time)}px`;
		}
		for (const [side, {ticks}] of Object.entries(this.scales)) {
			for (const value of ticks) {
				const y = this.yOf(value, side);
				const text = formatShort(value, this.axes[side].unit, 4);

				context.fillStyle = style.getPropertyValue(value ? "--grid" : "--line");
				context.fillRect(0, sharp(y), this.width, thickness);
				make(this.ticks[side], "span", "", text).style.top = `${y}px`;
			}
		}
	}

	// Lines of one device pixel are many times cheaper to stroke than wider or dashed ones.
	drawCurves(context, crowded) {
		const {shown} = this;
		const stressed = shown.includes(this.stressed) ? [this.stressed] : [];

		context.save();
		context.lineJoin = "round";
		for (const curve of [...shown.filter(each => each !== this.stressed), ...stressed]) {
			const bold = curve === this.stressed;
			const thin = crowded && !bold;

			context.globalAlpha = stressed.length && !bold ? 0.15 : 1;
			context.strokeStyle = context.fillStyle = this.colorOf(curve);
			context.lineWidth = thin ? 1 / devicePixelRatio : shown.length > 12 && !bold ? 1.25 : 1.75;
			context.setLineDash(curve.side === "right" && !crowded ? [4, 3] : []);
			this.stroke(context, curve);
		}
		context.restore();
	}

	stroke(context, curve) {
		const {times, values, side} = curve;
		const [first, end] = curve.within(this.view);
		const perSecond = this.width / (this.view.high - this.view.low);
		const lineTo = i => context.lineTo(this.xOf(times[i]), this.yOf(values[i], side));

		context.beginPath();
		for (let i = first, next; i < end; i = next) {
			next = i + 1;
			if (Number.isNaN(values[i]))
				continue;
			// Columns are fixed in time, so that a curve does not shimmer as it scrolls.
			const columnEnd = (Math.floor(times[i] * perSecond) + 1) / perSecond;
			const starts = i === first || Number.isNaN(values[i - 1]);
			let least = i, most = i;

			for (; next < end && times[next] < columnEnd && !Number.isNaN(values[next]); next++) {
				least = values[next] < values[least] ? next : least;
				most = values[next] > values[most] ? next : most;
			}
			if (starts)
				this.begin(context, curve, i, next === end || Number.isNaN(values[next]));
			let drawn = starts ? i : -1;

			for (const index of [Math.min(least, most), Math.max(least, most)])
				if (index > drawn)
					lineTo(drawn = index);
			// A long stretch to the next point must leave from the true last one.
			if (next - 1 > drawn && (times[next] - columnEnd) * perSecond > 1)
				lineTo(next - 1);
		}
		context.stroke();
	}

	// A point with gaps on both sides has no line, so it gets a mark.
	begin(context, curve, index, alone) {
		const x = this.xOf(curve.times[index]), y = this.yOf(curve.values[index], curve.side);

		context.moveTo(x, y);
		if (alone)
			context.fillRect(x - 1.5, y - 1.5, 3, 3);
	}

	// ---- The pointer ----

	// Each shown curve's point at the pointer, the nearest first: {curve, time, value, y}.
	readings() {
		if (!this.pointer || this.drag?.moved)
			return [];
		const time = this.timeAt(this.pointer.x);
		const pointerY = this.pointer.y - this.area.getBoundingClientRect().y;
		const slack = 12 * (this.view.high - this.view.low) / this.width;
		const distance = ({y}) => Number.isNaN(y) ? Number.MAX_VALUE : Math.abs(y - pointerY);

		return this.shown.flatMap(curve => {
			const index = curve.nearest(time, slack);
			const value = curve.values[index];

			return index < 0 || !this.scales[curve.side] ? [] :
				{curve, time: curve.times[index], value, y: this.yOf(value, curve.side)};
		}).sort((a, b) => distance(a) - distance(b));
	}

	// `time` may be null.
	mark(time, readings) {
		const inView = each => each !== null && each >= this.view.low && each <= this.view.high;

		this.crosshair.hidden = !inView(time);
		this.crosshair.style.left = `${this.xOf(time)}px`;
		this.dots.replaceChildren();
		for (const {curve, time: at, y} of readings)
			if (inView(at) && !Number.isNaN(y))
				Object.assign(make(this.dots, "i").style,
					{left: `${this.xOf(at)}px`, top: `${y}px`, color: this.colorOf(curve)});
	}

	listen() {
		const on = (type, handler) => this.area.addEventListener(type, handler, {passive: false});

		on("pointerdown", event => {
			if (event.button !== 0)
				return;
			this.area.setPointerCapture(event.pointerId);
			this.drag = {x: event.clientX, view: this.view, pans: event.shiftKey, moved: false};
			this.move(event);
		});
		on("pointermove", event => this.move(event));
		on("pointerup", event => this.release(event));
		on("pointercancel", () => this.release(null));
		on("pointerleave", () => {
			this.pointer = null;
			this.owner.point();
		});
		on("dblclick", () => this.owner.zoom(null));
		on("wheel", event => this.turn(event));
	}

	move({clientX, clientY}) {
		const {drag} = this;

		this.pointer = {x: clientX, y: clientY};
		if (drag)
			drag.moved ||= Math.abs(clientX - drag.x) >= SHORTEST_DRAG;
		if (drag?.moved && drag.pans) {
			this.pan(drag.view, drag.x - clientX);
		} else if (drag?.moved) {
			const [from, to] = [drag.x, clientX].map(x => this.xOf(this.timeAt(x)));

			this.selection.hidden = false;
			this.selection.style.left = `${Math.min(from, to)}px`;
			this.selection.style.width = `${Math.abs(to - from)}px`;
		}
		this.owner.point();
	}

	release(event) {
		const {drag} = this;

		this.drag = null;
		this.selection.hidden = true;
		if (!event || !drag || drag.pans || Math.abs(event.clientX - drag.x) < SHORTEST_DRAG)
			return;
		const ends = [this.timeAt(drag.x), this.timeAt(event.clientX)];

		this.owner.zoom({low: Math.min(...ends), high: Math.max(...ends)});
	}

	pan({low, high}, pixels) {
		const shift = pixels / this.width * (high - low);

		this.owner.zoom({low: low + shift, high: high + shift});
	}

	turn(event) {
		// A chart that slides under the pointer must not catch a scroll of the page.
		if (event.timeStamp - Chart.scrolledAt < SCROLL_REST_MS)
			return;
		const pixels = event.deltaMode ? 30 : 1;
		const {low, high} = this.view;
		const pivot = this.timeAt(event.clientX);
		const factor = Math.exp(clamp(event.deltaY * pixels, -300, 300) / 500);

		event.preventDefault();
		if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
			this.pan(this.view, event.deltaX * pixels);
		else
			this.owner.zoom({low: pivot - (pivot - low) * factor,
				high: pivot + (high - pivot) * factor});
	}
}

addEventListener("scroll", event => { Chart.scrolledAt = event.timeStamp; });
