// Draws a step block by block. steps.js is put before this file. Users' text is only ever set as text.

const COLUMNS = 500;
// A band that has moved by less than this share of the chart's height is drawn as if it had not.
const SMALLEST_MOVE = 1 / 700;

// The bands that are alive at one of the step's moments, from the bottom up, and the merged ones above them.
function stackAt(step, index) {
  const moment = step.moments[index];
  const stack = [];
  let level = 0;
  const add = (key, size, kind, place) => {
    stack.push({ key, size, kind, place, bottom: level });
    level += size;
  };
  step.bands.forEach(([size, born, died, kind, place], key) => born <= moment && moment < died && add(key, size, kind, place));
  step.small.forEach((sizes, kind) => sizes[index] && add(-1 - kind, sizes[index], kind, null));
  return stack;
}

// The fullest moment of each column, so that no peak is lost at any zoom.
function columnsIn(step, [from, to]) {
  const columns = new Map();
  step.moments.forEach((moment, index) => {
    if (moment > to || (step.moments[index + 1] ?? Infinity) <= from) return;
    const column = Math.floor(((moment - from) * COLUMNS) / (to - from));
    if (!(step.totals[columns.get(column)] >= step.totals[index])) columns.set(column, index);
  });
  return [...columns.values()];
}

function bandTraces(step, columns, height) {
  const traces = step.kinds.map(({ name, colour }) => ({
    name, x: [], y: [], mode: "lines", fill: "toself", fillcolor: colour, hoverinfo: "skip",
    line: { color: "rgba(255,255,255,0.55)", width: 0.4, simplify: false },
  }));
  const open = new Map();
  function close(key, end) {
    const { kind, corners } = open.get(key);
    const edge = (side) => corners.flatMap((corner, n) => [[corner.x, corner[side]], [corners[n + 1]?.x ?? end, corner[side]]]);
    for (const [x, y] of [...edge("bottom"), ...edge("top").reverse(), [null, null]]) {
      traces[kind].x.push(x);
      traces[kind].y.push(y === null ? null : y / step.per_unit);
    }
    open.delete(key);
  }
  for (const index of columns) {
    const [x, stack] = [step.moments[index], stackAt(step, index)];
    const alive = new Set(stack.map(({ key }) => key));
    [...open.keys()].filter((key) => !alive.has(key)).forEach((key) => close(key, x));
    for (const { key, size, kind, bottom } of stack) {
      if (!open.has(key)) open.set(key, { kind, corners: [] });
      const { corners } = open.get(key);
      const [last, top] = [corners.at(-1), bottom + size];
      if (!last || Math.max(Math.abs(last.bottom - bottom), Math.abs(last.top - top)) > SMALLEST_MOVE * height) {
        corners.push({ x, bottom, top });
      }
    }
  }
  const end = step.moments[columns.at(-1) + 1] ?? step.moments.at(-1) + 1;
  [...open.keys()].forEach((key) => close(key, end));
  return traces.filter(({ x }) => x.length);
}

function describe(step, { kind, place }) {
  return [step.kinds[kind].name, ...(place === null ? [step.words.small, "", ""] : step.places[place])];
}

// Like blocks are one row.
function listAlive(step, index, heading, frame) {
  const rows = new Map();
  for (const band of stackAt(step, index)) {
    const row = rows.get(`${band.kind} ${band.place}`) ?? { ...band, size: 0, count: 0 };
    rows.set(`${band.kind} ${band.place}`, { ...row, size: row.size + band.size, count: row.count + 1 });
  }
  const where = step.places[step.running[index]].filter(Boolean).join(", ");
  heading.textContent = `${index === step.peak_at ? step.words.at_peak : step.words.at}: ${sizeText(step.totals[index])}, ${where}`;
  frame.replaceChildren();
  const table = addElement(frame, "table", "border-collapse:collapse;font-size:12px;width:100%;color:inherit");
  const head = table.createTHead().insertRow();
  step.words.headings.forEach((text) => addElement(head, "th", `${CELL_STYLE}text-align:left;${STICKY_STYLE}`, text));
  const body = table.createTBody();
  const waiting = [...rows.values()].sort((a, b) => b.size - a.size);
  function addRows() {
    for (const row of waiting.splice(0, ROWS_AT_ONCE)) {
      const line = body.insertRow();
      line.dataset.bytes = row.size;
      const texts = [sizeText(row.size), row.place === null ? "" : String(row.count), ...describe(step, row)];
      texts.forEach((text) => addElement(line, "td", `${CELL_STYLE}text-align:left`, text));
      line.cells[2].prepend(addElement(line, "span", `display:inline-block;width:9px;height:9px;margin-right:5px;background:${step.kinds[row.kind].colour}`));
    }
  }
  frame.onscroll = () => frame.scrollTop + 2 * frame.clientHeight > frame.scrollHeight && addRows();
  addRows();
}

function drawBands(Plotly, parent, below, step) {
  parent.style.position = "relative";
  const plot = addElement(parent, "div");
  plot.className = "pm-band-chart";
  const tip = addElement(parent, "div", "position:absolute;display:none;pointer-events:none;z-index:5;padding:4px 8px;font-size:12px;white-space:pre;background:#1c2128;color:#fff;border-radius:4px");
  tip.className = "pm-band-tip";
  const heading = addElement(below, "div", "font-weight:bold;margin:6px 0 2px;overflow-wrap:anywhere");
  heading.className = "pm-alive-title";
  const frame = addScroller(below, 240, step.title);
  frame.className = "pm-alive";

  const end = step.moments.at(-1) + 1;
  const whole = [0, end * (step.failure ? 1.04 : 1)];
  const failedTop = step.failure ? step.totals.at(-1) + step.failure.bytes : 0;
  // A request many times the step's size would flatten the rest.
  const height = Math.max(step.totals[step.peak_at], Math.min(failedTop, 2.5 * step.totals[step.peak_at]));
  const failedBox = step.failure && {
    type: "rect", x0: end, x1: whole[1], y0: step.totals.at(-1) / step.per_unit, y1: failedTop / step.per_unit,
    line: { color: step.failure.colour, dash: "dash", width: 1.5 }, fillcolor: "rgba(229,72,77,0.15)",
  };
  let [selected, range, columns, downAt] = [step.peak_at, whole, columnsIn(step, whole), null];
  const shapes = () => [
    { type: "line", x0: step.moments[selected] + 0.5, x1: step.moments[selected] + 0.5, yref: "paper", y0: 0, y1: 1, line: { color: "#808a96", width: 1.5 } },
    ...(failedBox ? [failedBox] : []),
  ];
  const layout = { ...step.layout, showlegend: true, shapes: shapes() };
  layout.xaxis = { ...layout.xaxis, range: [...whole] };
  layout.yaxis = { ...layout.yaxis, range: [0, (1.06 * height) / step.per_unit] };
  layout.annotations = step.failure ? [{
    x: end, y: height / step.per_unit, xanchor: "right", yanchor: "top", showarrow: false, text: step.failure.text, font: { color: step.failure.colour },
  }] : [];

  // Plotly's own hover knows points, and not which of a trace's polygons is under the pointer.
  function under(event) {
    const box = plot.querySelector(".nsewdrag").getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
    if (shares.some((share) => share < 0 || share > 1)) return null;
    const [x, y] = [plot.layout.xaxis.range, plot.layout.yaxis.range].map(([low, high], axis) => low + shares[axis] * (high - low));
    const index = columns.findLast((each) => step.moments[each] <= x) ?? columns[0];
    const bytes = y * step.per_unit;
    return { index, band: stackAt(step, index).find(({ bottom, size }) => bottom <= bytes && bytes < bottom + size) };
  }

  plot.addEventListener("mousemove", (event) => {
    const band = under(event)?.band;
    tip.style.display = band ? "block" : "none";
    if (band) {
      const box = parent.getBoundingClientRect();
      tip.textContent = [sizeText(band.size), ...describe(step, band)].filter(Boolean).join("\n");
      tip.style.left = `${Math.max(Math.min(event.clientX - box.left + 14, box.width - tip.offsetWidth), 0)}px`;
      tip.style.top = `${event.clientY - box.top + 14}px`;
    }
  });
  plot.addEventListener("mouseleave", () => (tip.style.display = "none"));
  // Plotly covers the page while a button is down, so the release comes to the window.
  plot.addEventListener("pointerdown", (down) => {
    downAt = under(down);
    window.addEventListener("pointerup", (up) => {
      if (!downAt || Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > 4) return;
      selected = downAt.index;
      listAlive(step, selected, heading, frame);
      setTimeout(() => Plotly.relayout(plot, { shapes: shapes() }));
    }, { once: true, capture: true });
  }, true);

  listAlive(step, selected, heading, frame);
  Plotly.newPlot(plot, bandTraces(step, columns, height), layout, { ...step.config, doubleClick: "reset", modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]], responsive: true }).then(() =>
    plot.on("plotly_relayout", () => {
      const { xaxis, yaxis } = plot.layout;
      if (String(xaxis.range) === String(range)) return;
      range = [...xaxis.range];
      columns = columnsIn(step, range);
      Plotly.react(plot, bandTraces(step, columns, (yaxis.range[1] - yaxis.range[0]) * step.per_unit), plot.layout);
    }),
  );
}
