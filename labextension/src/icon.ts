import { LabIcon } from "@jupyterlab/ui-components";

export const icon = new LabIcon({
  name: "paddlemem:chart",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">
    <g class="jp-icon3" fill="#616161"><path d="M2 3h2v16h18v2H2z"/><path d="M6 17v-4l4-2v2l5-5v2l6-6v13z"/></g>
  </svg>`,
});
