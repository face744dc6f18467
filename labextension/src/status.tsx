/** The current notebook's run, in one line. */

import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { INotebookTracker } from "@jupyterlab/notebook";
import { ReactWidget } from "@jupyterlab/ui-components";
import * as React from "react";

import type { Run } from "./api";
import { Badges, TimeLeft } from "./badges";
import { icon } from "./icon";
import type { Runs } from "./runs";

export class Status extends ReactWidget {
  constructor(
    private readonly shell: JupyterFrontEnd.IShell,
    private readonly notebooks: INotebookTracker,
    private readonly runs: Runs,
    private readonly open: (run: Run) => void,
  ) {
    super();
    this.addClass("pm-lab-status");
    const update = () => {
      this.update();
    };
    runs.changed.connect(update);
    shell.currentChanged?.connect(update);
  }

  protected render(): React.ReactElement | null {
    const notebook = this.notebooks.find((each) => each === this.shell.currentWidget);
    const run = notebook && this.runs.ofNotebook(notebook.context.path).find(({ summary }) => summary);
    if (!run?.summary) {
      return null;
    }
    const open = () => {
      this.open(run);
    };
    return (
      <button title={run.summary.headline} onClick={open}>
        <icon.react tag="span" display="flex" />
        <Badges summary={run.summary} />
        <TimeLeft summary={run.summary} />
      </button>
    );
  }
}
