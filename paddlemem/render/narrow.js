// Fits a timeline's layout to a phone, where its labels of steps would run into each other.

const NARROW = 600;

function fittedTo(element, layout) {
  const width = element.offsetWidth;
  if (!layout.xaxis2 || !width || width >= NARROW) return layout;
  const everyOther = (items) => items.filter((_, index) => index % Math.ceil((1.5 * NARROW) / width) === 0);
  const { tickvals, ticktext } = layout.xaxis2;
  return {
    ...layout,
    height: layout.height + 50,
    margin: { ...layout.margin, r: 12 },
    xaxis: { ...layout.xaxis, nticks: 4, tickangle: 0 },
    xaxis2: { ...layout.xaxis2, tickvals: everyOther(tickvals), ticktext: everyOther(ticktext), tickangle: 0 },
  };
}
