// The core has scatter. A trace of a type that is not listed here would be drawn as a scatter, with no error.
const Plotly = require("plotly.js/lib/core");

Plotly.register([require("plotly.js/lib/bar"), require("plotly.js/lib/icicle")]);

module.exports = Plotly;
