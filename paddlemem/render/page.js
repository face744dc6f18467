const plotlyLoaded = unpack(document.getElementById("plotly").text).then((source) => {
  document.head.appendChild(document.createElement("script")).text = source;
});

// A chart needs a width, so one in a fold is drawn when that is first opened.
const undrawn = new Map();
async function whenShown(element, draw) {
  await plotlyLoaded;
  const fold = element.closest("details");
  if (!fold || fold.open) return draw();
  undrawn.set(fold, draw);
  fold.addEventListener("toggle", () => drawIn(fold));
}

function drawIn(fold) {
  undrawn.get(fold)?.();
  undrawn.delete(fold);
}

for (const [id, { data, layout, config }] of Object.entries(JSON.parse(document.getElementById("figures").dataset.figures))) {
  const element = document.getElementById(id);
  whenShown(element, () => {
    element.classList.add("drawn");
    Plotly.newPlot(element.appendChild(document.createElement("div")), data, fittedTo(element, layout), { ...config, responsive: true });
  });
}

// Paper cannot be unfolded, and is narrower than most screens.
let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll("details:not([open])")];
  document.body.style.maxWidth = "680px";
  for (const fold of closed) fold.open = true;
  resizeCharts();
  closed.forEach(drawIn);
});
addEventListener("afterprint", () => {
  document.body.style.maxWidth = "";
  resizeCharts();
  for (const fold of closed) fold.open = false;
});

function resizeCharts() {
  for (const plot of document.querySelectorAll("details .js-plotly-plot")) {
    delete plot.layout.width;
    Plotly.relayout(plot, { autosize: true });
  }
}
