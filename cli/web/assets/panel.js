// SPDX-License-Identifier: BSD-2-Clause
// A chart with a title, a legend and a tooltip. Needs chart.js; knows nothing of its page.
"use strict";

const TOOLTIP_ROWS = 10;
const TOOLTIP_GAP = 16;

function makeEntry(parent, tag) {
	const root = make(parent, tag, "entry");
	const part = name => make(root, "span", name);

	return {root, swatch: part("swatch"), label: part("label"), coverage: part("coverage"),
		value: part("value")};
}

class Panel {
	entries = new Map(); // of the legend, by curve

	// `owner` is the chart's.
	constructor(parent, owner) {
		this.owner = owner;
		this.root = make(parent, "section", "panel");
		this.title = make(this.root, "h2");
		this.remark = make(this.root, "p", "remark");
		this.chart = new Chart(this.root, owner);
		this.legend = make(this.root, "div", "legend");
		this.tooltip = make(this.root, "div", "tooltip");
		this.tooltip.hidden = true;
	}

	// A vacant panel shows its remark in place of a chart.
	describe(title, remark, vacant) {
		setText(this.title, title);
		setText(this.remark, remark);
		this.remark.hidden = !remark;
		this.root.classList.toggle("vacant", vacant);
		this.chart.canvas.setAttribute("role", "img");
		this.chart.canvas.setAttribute("aria-label", title ?? "Plot");
	}

	setCurves(curves) {
		const kept = new Set(curves);

		this.chart.curves = curves;
		for (const [curve, {root}] of this.entries) {
			if (!kept.has(curve)) {
				root.remove();
				this.entries.delete(curve);
			}
		}
		curves.forEach((curve, i) => {
			const {root} = this.entries.get(curve) ?? this.addToLegend(curve);

			if (this.legend.children[i] !== root)
				this.legend.insertBefore(root, this.legend.children[i]);
		});
	}

	addToLegend(curve) {
		const entry = makeEntry(this.legend, "button");
		const stress = stressed => () => {
			this.chart.stressed = stressed;
			this.owner.redraw();
		};

		entry.root.addEventListener("click", event => this.toggle(curve, event.shiftKey));
		entry.root.addEventListener("pointerenter", stress(curve));
		entry.root.addEventListener("pointerleave", stress(null));
		entry.coverage.title = "The share of the newest interval in which it was counted";
		this.entries.set(curve, entry);
		return entry;
	}

	toggle(curve, alone) {
		const {curves, shown} = this.chart;
		const wasAlone = shown.length === 1 && shown[0] === curve;

		if (alone)
			curves.forEach(each => { each.hidden = !wasAlone && each !== curve; });
		else
			curve.hidden = !curve.hidden;
		this.owner.redraw();
	}

	fillEntry(entry, curve, valueText) {
		entry.swatch.className = `swatch ${curve.side}`;
		entry.swatch.style.color = this.chart.colorOf(curve);
		setText(entry.label, curve.label);
		setText(entry.value, valueText);
	}

	// The legend has each curve's newest value up to the end of the view.
	draw(view) {
		this.chart.draw(view);
		for (const [curve, entry] of this.entries) {
			const value = curve.values[curve.countBefore(view.high + 1e-7) - 1] ?? NaN;
			const partial = curve.coverage > 0 && curve.coverage < 0.995;

			this.fillEntry(entry, curve, formatShort(value, this.chart.axes[curve.side].unit));
			setText(entry.coverage, partial ? `${Math.round(curve.coverage * 100)}% counted` : "");
			entry.root.title = curve.label;
			entry.root.setAttribute("aria-pressed", !curve.hidden);
		}
	}

	// Moves the crosshairs of all panels to the point under the pointer. `startMs` is time 0.
	static point(panels, startMs) {
		const all = panels.map(panel => panel.chart.readings());
		const time = all.flat()[0]?.time ?? null;

		panels.forEach((panel, i) => {
			const listed = all[i].slice(0, TOOLTIP_ROWS);

			panel.chart.mark(time, listed);
			panel.showTooltip(listed, all[i].length - listed.length, startMs);
		});
	}

	showTooltip(readings, omitted, startMs) {
		const {tooltip, chart} = this;

		tooltip.hidden = !readings.length;
		if (tooltip.hidden)
			return;
		const [{time, curve: nearest}] = readings;
		const clock = new Date(startMs + time * 1000).toLocaleTimeString();

		tooltip.replaceChildren();
		make(tooltip, "p", "", `${formatTime(time, 3)} · ${clock}`);
		for (const {curve, value} of [...readings].sort((a, b) => (a.y || 0) - (b.y || 0))) {
			const entry = makeEntry(tooltip, "div");

			this.fillEntry(entry, curve, formatLong(value, chart.axes[curve.side].unit));
			entry.root.classList.toggle("nearest", curve === nearest);
		}
		if (omitted)
			make(tooltip, "p", "", `and ${omitted} further from the pointer`);
		this.placeTooltip(chart.pointer);
	}

	placeTooltip({x, y}) {
		const {offsetWidth: width, offsetHeight: height, style} = this.tooltip;
		const {clientWidth, clientHeight} = document.documentElement;
		const fits = x + TOOLTIP_GAP + width < clientWidth;

		style.left = `${Math.max(0, fits ? x + TOOLTIP_GAP : x - TOOLTIP_GAP - width)}px`;
		style.top = `${clamp(y + TOOLTIP_GAP, 0, clientHeight - height - 4)}px`;
	}
}
