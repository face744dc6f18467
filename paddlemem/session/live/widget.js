// Draws the figure that the kernel sends. Until that works, the summary's image stays in its place.
// render/steps.js, narrow.js and unpack.js are put before this file.

const SHARED = Symbol.for("paddlemem.plotly");

async function loadPlotly(model) {
  if (!globalThis[SHARED]) {
    const packed =
      model.get("library") ||
      (await new Promise((resolve) => {
        model.on("msg:custom", (message) => resolve(message.library));
        model.send({ wants: "library" });
      }));
    // Inside a function, it does not replace the user's own Plotly.
    globalThis[SHARED] ??= unpack(packed).then((source) => new Function(`${source}; return Plotly;`)());
  }
  return globalThis[SHARED];
}

// Plotly's own memory of a zoom knows nothing of units, and those change as a run grows.
function keepZoom(shown, next) {
  for (const [axis, unit] of Object.entries(next.meta)) {
    next[axis].uirevision = false;
    if (shown?.[axis]?.autorange === false) {
      next[axis].range = shown[axis].range.map((edge) => (edge * shown.meta[axis]) / unit);
      next[axis].autorange = false;
    }
  }
}

// A folded chart has no width, so each is drawn when it is first opened.
function foldSteps(Plotly, parent, steps) {
  parent.replaceChildren();
  for (const step of steps) {
    const fold = addElement(parent, "details", "font-size:13px;color:var(--jp-content-font-color1,inherit)");
    fold.className = "pm-step";
    addElement(fold, "summary", "cursor:pointer;padding:3px 0", step.title);
    fold.addEventListener("toggle", () => drawStep(Plotly, fold, step), { once: true });
  }
}

function mount(Plotly, model, el) {
  const plot = document.createElement("div");
  const hideImage = document.createElement("style");
  hideImage.textContent = `.${CSS.escape(model.get("summary"))} .pm-chart { display: none; }`;
  const folds = document.createElement("div");
  const showSteps = () => foldSteps(Plotly, folds, JSON.parse(model.get("steps")));
  el.append(plot, folds);
  let isDragging = false;

  async function draw() {
    // A redraw would cancel the zoom box under the user's pointer.
    if (isDragging || !model.get("figure")) return;
    const { data, layout, config } = JSON.parse(model.get("figure"));
    keepZoom(plot.layout, layout);
    await Plotly.react(plot, data, fittedTo(el, layout), config);
    if (!hideImage.parentNode) {
      plot.classList.add("pm-plot");
      el.append(hideImage);
    }
  }

  function endDrag() {
    if (isDragging) {
      isDragging = false;
      setTimeout(draw, 400); // after Plotly has taken the zoom, or a second click
    }
  }

  const resizing = new ResizeObserver(() => plot.layout && plot.offsetWidth && Plotly.Plots.resize(plot));
  resizing.observe(plot);
  plot.addEventListener("pointerdown", () => (isDragging = true), true);
  window.addEventListener("pointerup", endDrag, true);
  window.addEventListener("pointercancel", endDrag, true);
  model.on("change:figure", draw);
  model.on("change:steps", showSteps);
  draw();
  showSteps();
  return () => {
    model.off("change:figure", draw);
    model.off("change:steps", showSteps);
    window.removeEventListener("pointerup", endDrag, true);
    window.removeEventListener("pointercancel", endDrag, true);
    resizing.disconnect();
    Plotly.purge(plot);
  };
}

export default {
  render({ model, el }) {
    const mounted = loadPlotly(model).then((Plotly) => mount(Plotly, model, el));
    return () => mounted.then((unmount) => unmount());
  },
};
