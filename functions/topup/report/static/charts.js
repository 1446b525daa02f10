// Draws the charts with Plotly, once they come into view. Times in the data are hours since 1970.
"use strict";

(() => {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const palette = () => dark.matches
    ? ["#6cb2f5", "#f2b04e", "#4fcfa6", "#e592c0", "#b3a1f7", "#ff8a65", "#c9d36a", "#aab4c0"]
    : ["#0b6bb8", "#c77c02", "#00875f", "#b5508a", "#6a51c4", "#c94f16", "#6f7a12", "#59626f"];
  const MOST_SERIES = 8;
  const CONFIG = { responsive: true, displayModeBar: false };
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  // Plotly reads some HTML in names and titles, and %{…} in hover texts.
  const plain = (text) => String(text).replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);
  const short = (text) => (text.length > 44 ? `${text.slice(0, 43)}…` : text);
  const plotly = () => Topup.script("assets/plotly.min.js");

  function clockIn(zone) {
    if (!zone || zone === "UTC") return (hour) => new Date(hour * 36e5).toISOString().slice(0, zone ? 16 : 10);
    const format = new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "short" });
    const known = new Map();
    return (hour) => known.get(hour) ?? known.set(hour, format.format(hour * 36e5)).get(hour);
  }

  function baseLayout(unit) {
    const axis = { gridcolor: colour("line"), zerolinecolor: colour("line"), automargin: true };
    return {
      margin: { l: 8, r: 8, t: 28, b: 8 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
      font: { color: colour("soft"), family: getComputedStyle(document.body).fontFamily, size: 12 },
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("ink") } },
      title: { text: plain(unit), x: 0, xref: "container", xanchor: "left", y: 1, yanchor: "top", pad: { t: 6, l: 2 }, font: { size: 12 } },
      legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", tracegroupgap: 0 },
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: { ...axis, showgrid: false }, yaxis: { ...axis, separatethousands: true }, shapes: [],
    };
  }

  // The range of the values that are not absurd, so that one spike cannot flatten the rest.
  function usualRange(values) {
    const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
    const low = sorted[Math.ceil((sorted.length - 1) * 0.1)];
    const high = sorted[Math.floor((sorted.length - 1) * 0.9)];
    const reach = 3 * Math.max(high - low, Math.abs(high) / 4) || Infinity;
    const usual = sorted.length < 8 ? sorted : sorted.filter((value) => value >= low - reach && value <= high + reach);
    return [usual[0], usual.at(-1)];
  }

  function recentPoints(series, line) {
    const points = line.times.map((time, index) => [time, line.values[index]]);
    const holes = series.holes.filter(([first]) => first > line.times[0]);
    return [...points, ...holes.map(([first]) => [first, null])].sort((a, b) => a[0] - b[0]);
  }

  // Each partition's lowest and highest value, as the two edges of a band. An empty entry is a gap.
  function historyBands(line) {
    const bands = [[]];
    for (const entry of line.history) entry.length ? bands.at(-1).push(entry) : bands.push([]);
    return bands.filter((band) => band.length).flatMap((band) => [
      ...band.map(([, , time, high]) => [time, high]), ...band.map(([time, low]) => [time, low]).reverse(), band[0].slice(2, 4), [band[0][0], null],
    ]);
  }

  function figure(unit, entries, view, clock) {
    const layout = baseLayout(unit);
    const drawn = entries.map((entry) => {
      const banded = entry.line.history.length > 0 && (view === "history" || !entry.line.times.length);
      return { ...entry, banded, points: banded ? historyBands(entry.line) : recentPoints(entry.series, entry.line) };
    });
    const ranges = drawn.map(({ points }) => usualRange(points.map(([, value]) => value)));
    const [low, high] = [Math.min(...ranges.map(([first]) => first)), Math.max(...ranges.map(([, last]) => last))];
    const pad = (high - low || Math.abs(high) || 1) * 0.07;
    const clip = (value) => (value === null ? null : Math.min(Math.max(value, low - pad / 2), high + pad / 2));
    layout.yaxis.range = [low - pad, high + pad];
    layout.xaxis.type = "date";
    const traces = [];
    const marks = new Set();
    for (const { series, line, name, tone, banded, points } of drawn) {
      const trace = (chosen, extra, label = "") => traces.push({
        x: chosen.map(([time]) => clock(time)), y: chosen.map(([, value]) => clip(value)), customdata: chosen.map(([, value]) => value),
        name: plain(short(name)), legendgroup: name, showlegend: false,
        hovertemplate: `${plain(short(name))}<br>%{x}<br><b>%{customdata:,}</b> ${label}<extra></extra>`, ...extra,
      });
      const mark = (kind, chosen, marker, extra = {}) => {
        if (chosen.length) { marks.add(kind); trace(chosen, { mode: "markers", marker, meta: kind, ...extra }, kind); }
      };
      const band = banded ? { fill: "toself", fillcolor: `${tone}2e`, hoveron: "points" } : {};
      trace(points, { mode: points.length < 40 ? "lines+markers" : "lines", line: { color: tone, width: 1.4 }, marker: { size: 4 }, showlegend: line.unit !== line.column || drawn.length > 1, ...band });
      const known = points.filter(([, value]) => value !== null);
      const revised = new Set(line.revised);
      if (!banded) {
        mark("new", known.filter(([time]) => series.new.some(([first, last]) => time >= first && time <= last)), { color: tone, size: 5 });
        mark("revised", known.filter(([time]) => revised.has(time)), { symbol: "diamond-open", color: colour("ink"), size: 8 });
      }
      mark("off the scale", known.filter(([, value]) => clip(value) !== value), { symbol: "star", color: colour("failed"), size: 10 });
      const holes = series.holes.filter(([first]) => first >= points[0][0]);
      mark("missing", holes.map(([first, last]) => [(first + last) / 2, -Infinity]), { symbol: "x-thin-open", color: colour("failed"), size: 8 }, {
        customdata: holes.map(([first, last]) => `${clock(first)} to ${clock(last)}`),
        hovertemplate: `${plain(short(name))}<br>missing: %{customdata}<extra></extra>`,
      });
      for (const [first, last] of banded ? [] : holes.slice(-20)) {
        layout.shapes.push({ type: "rect", x0: clock(first), x1: clock(last), yref: "paper", y0: 0, y1: 1, fillcolor: colour("failed"), opacity: 0.05, line: { width: 0 }, layer: "below" });
      }
    }
    return { traces, layout, marks };
  }

  // A legend has little room, so it leaves out the parts of their names that all its series share.
  function tellingNames(payloads) {
    const parts = payloads.map(({ name }) => name.split(" · "));
    const telling = (own) => own.filter((part) => !parts.every((other) => other.includes(part)));
    return parts.map((own) => (telling(own).length ? telling(own) : own).join(" · "));
  }

  function figures(payloads, view, clock) {
    const { bars } = payloads[0] ?? {};
    if (bars) {
      const layout = baseLayout("rows");
      Object.assign(layout.xaxis, { type: "category", nticks: 12 });
      return [{ layout, marks: [], traces: [{ type: "bar", x: bars.names, y: bars.rows, marker: { color: palette()[0] }, hovertemplate: "%{x}: %{y:,} rows<extra></extra>" }] }];
    }
    const byUnit = new Map();
    const names = tellingNames(payloads);
    for (const [index, series] of payloads.entries()) {
      for (const line of series.lines) {
        const entries = byUnit.get(line.unit) ?? byUnit.set(line.unit, []).get(line.unit);
        const name = series.lines.length > 1 ? `${line.column} · ${names[index]}` : names[index];
        entries.push({ series, line, name, tone: palette()[entries.length % MOST_SERIES] });
      }
    }
    return [...byUnit].map(([unit, entries]) => figure(unit, entries, view, clock));
  }

  function setUp(box) {
    const settings = JSON.parse(box.dataset.chart);
    const picked = new Map(settings.picked);
    const clock = clockIn(settings.zone);
    const list = box.parentElement.querySelector(".series");
    const plots = box.querySelector(".plots");
    const key = box.querySelector(".key");
    const symbols = { new: "● new in this run", revised: "◇ revised in this run", missing: "✕ missing", "off the scale": "★ off the scale" };
    let view = "recent";
    let turn = 0;

    async function draw() {
      const mine = ++turn;
      const wanted = [...picked].map(([id, file]) => Topup.data(`${settings.table}.${file}`).then((chunk) => chunk[id]));
      const [, ...payloads] = await Promise.all([plotly(), ...wanted]);
      if (mine !== turn) return;
      const made = figures(payloads, view, clock);
      plots.querySelectorAll(".plot").forEach(Plotly.purge);
      plots.classList.toggle("many", made.length > 2);
      plots.replaceChildren(...made.map(() => Object.assign(document.createElement("div"), { className: "plot", role: "img" })));
      made.forEach(({ traces, layout }, index) => {
        plots.children[index].ariaLabel = `Chart of ${settings.table}. The same numbers are in its download.`;
        Plotly.newPlot(plots.children[index], traces, layout, CONFIG);
      });
      const notes = [...new Set(made.flatMap(({ marks }) => [...marks]))].map((kind) => symbols[kind]);
      if (view === "history") notes.unshift("Each band runs from the lowest value to the highest");
      if (settings.zone) notes.push(`Times in ${settings.zone}`);
      key.textContent = made.length ? notes.join("  ·  ") : "Tick a series that has numbers to draw it.";
    }
    const redraw = () => draw().catch((error) => { key.textContent = `The chart could not be drawn: ${error.message}.`; });
    const tick = () => list?.querySelectorAll("input[type=checkbox]").forEach((input) => { input.checked = picked.has(input.value); });

    list?.addEventListener("listed", tick);
    list?.addEventListener("change", ({ target }) => {
      if (target.type !== "checkbox") return;
      target.checked ? picked.set(target.value, target.dataset.file) : picked.delete(target.value);
      if (picked.size > MOST_SERIES) picked.delete(picked.keys().next().value);
      tick();
      redraw();
    });
    for (const button of box.querySelectorAll(".switch button")) {
      button.onclick = () => {
        view = button.value;
        for (const other of button.parentElement.children) other.setAttribute("aria-pressed", other === button);
        redraw();
      };
    }
    tick();
    return redraw;
  }

  function setUpOwnFigure(box) {
    const { data, layout } = JSON.parse(box.dataset.figure);
    return () => plotly().then(() => {
      const { paper_bgcolor, plot_bgcolor, font } = baseLayout("");
      Plotly.newPlot(box, data, { paper_bgcolor, plot_bgcolor, font, ...layout }, CONFIG);
    });
  }

  for (const box of document.querySelectorAll("[data-chart], [data-figure]")) {
    const draw = box.dataset.chart ? setUp(box) : setUpOwnFigure(box);
    new IntersectionObserver(([entry], observer) => {
      if (!entry.isIntersecting) return;
      observer.disconnect();
      dark.addEventListener("change", draw);
      draw();
    }, { rootMargin: "300px" }).observe(box);
  }
})();
