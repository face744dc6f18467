// Draws one traced step, in the report and in the notebook's widget. Users' text is only ever set as text.

const ROWS_AT_ONCE = 200;
const CELL_STYLE = "padding:3px 12px 3px 0;border-bottom:1px solid rgba(128,138,150,0.25);white-space:nowrap;";
const STICKY_STYLE = "position:sticky;top:0;background:var(--jp-layout-color0,Canvas)";

function addElement(parent, tag, style = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.style.cssText = style;
  element.textContent = text;
  return element;
}

function sizeText(bytes) {
  const power = [0, 1, 2, 3].find((each) => Math.abs(bytes) < 999.5 * 1024 ** each) ?? 4;
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// It can be scrolled with the keyboard too.
function addScroller(parent, height, label) {
  const frame = addElement(parent, "div", `max-height:${height}px;overflow:auto`);
  return Object.assign(frame, { tabIndex: 0, role: "group", ariaLabel: label });
}

function drawOpTable(within, { title, headings, rows, first_size: firstSize, filter, footnote }) {
  const parent = Object.assign(addElement(within, "div"), { className: "pm-ops" });
  const search = addElement(parent, "input", "margin:10px 0 4px;width:18em;max-width:100%;font:inherit");
  Object.assign(search, { type: "search", placeholder: filter, ariaLabel: filter });
  const frame = addScroller(parent, 340, title);
  const table = addElement(frame, "table", "border-collapse:collapse;font-size:12px;width:100%;color:inherit");
  table.className = "pm-op-table";
  addElement(parent, "div", "opacity:0.75;font-size:12px", footnote);
  const styleOf = (column) => `${CELL_STYLE}text-align:${column >= firstSize ? "right" : "left"};`;
  const [head, body] = [table.createTHead().insertRow(), table.createTBody()];
  let [sortColumn, direction, matching] = [firstSize, -1, rows];

  function addRows() {
    for (const row of matching.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      const line = body.insertRow();
      row.forEach((value, column) => addElement(line, "td", styleOf(column), column >= firstSize ? sizeText(value) : value));
    }
  }

  function show() {
    const wanted = search.value.toLowerCase();
    const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    matching = rows.filter((row) => row.slice(1, firstSize).some((text) => text.toLowerCase().includes(wanted)));
    matching.sort((a, b) => direction * order(a[sortColumn], b[sortColumn]));
    headings.forEach((heading, column) => {
      const isSorted = column === sortColumn;
      head.cells[column].firstChild.textContent = heading + (isSorted ? (direction > 0 ? " ▲" : " ▼") : "");
      head.cells[column].ariaSort = isSorted ? (direction > 0 ? "ascending" : "descending") : null;
    });
    body.replaceChildren();
    frame.scrollTop = 0;
    addRows();
  }

  headings.forEach((_, column) => {
    const cell = addElement(head, "th", styleOf(column) + STICKY_STYLE);
    addElement(cell, "button", "all:unset;cursor:pointer;outline:revert").onclick = () => {
      direction = column === sortColumn ? -direction : column >= firstSize ? -1 : 1;
      sortColumn = column;
      show();
    };
  });
  search.oninput = show;
  frame.onscroll = () => frame.scrollTop + 2 * frame.clientHeight > frame.scrollHeight && addRows();
  show();
}

function drawStep(Plotly, parent, step) {
  const plot = (within, { data, layout, config }, name) => {
    const element = addElement(within, "div");
    element.className = name;
    Plotly.newPlot(element, data, layout, { ...config, responsive: true });
  };
  const pair = addElement(parent, "div", "display:flex;flex-wrap:wrap;gap:0 16px;margin-top:8px");
  const [left, right] = [[3, step.bands.title], [2, step.layers_title]].map(([share, title]) => {
    const half = addElement(pair, "div", `flex:${share} 1 ${share * 160}px;min-width:0`);
    addElement(half, "div", "opacity:0.8", title);
    return half;
  });
  drawBands(Plotly, left, parent, step.bands);
  plot(right, step.layers, "pm-layer-chart");
  plot(parent, step.level, "pm-op-chart");
  drawOpTable(parent, step.table);
}
