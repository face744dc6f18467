/** Finishes a cell's live view that its kernel could not: the kernel died, or the page was closed at the run's end. */

import { CodeCell } from "@jupyterlab/cells";
import type { INotebookTracker } from "@jupyterlab/notebook";

import type { Run, Server } from "./api";
import { keyOf, type Runs } from "./runs";

const WIDGET = "application/vnd.jupyter.widget-view+json";

/** An output has this until its last update. paddlemem/session/live/screens.py writes it. */
interface Unfinished {
  part: "head" | "foot";
  started_unix_s: number;
}

export class Outputs {
  private readonly asked = new WeakMap<CodeCell, string>();

  constructor(
    private readonly runs: Runs,
    private readonly server: Server,
    private readonly notebooks: INotebookTracker,
  ) {
    const update = () => {
      this.update();
    };
    runs.changed.connect(update);
    notebooks.widgetAdded.connect((_, widget) => void widget.context.ready.then(update));
  }

  private update(): void {
    const ended = this.runs.all.filter(({ summary }) => summary?.is_live === false);
    this.notebooks.forEach(({ content }) => {
      for (const cell of content.widgets.filter((each) => each instanceof CodeCell)) {
        const start = marksIn(cell).find(Boolean)?.started_unix_s;
        const run = ended.find((each) => each.started_unix_s === start);
        if (run && !isRunning(cell) && this.asked.get(cell) !== keyOf(run)) {
          this.asked.set(cell, keyOf(run));
          this.finish(cell, run).catch(() => this.asked.delete(cell)); // the next poll tries again
        }
      }
    });
  }

  private async finish(cell: CodeCell, run: Run): Promise<void> {
    const result = await this.server.cellOutput(run);
    const { outputs } = cell.model;
    const show = (index: number, data: Record<string, string>) => {
      outputs.set(index, { output_type: "display_data", data, metadata: {} });
    };
    marksIn(cell).forEach((mark, index) => {
      if (mark?.started_unix_s === run.started_unix_s) {
        show(index, { "text/html": result[mark.part], "text/plain": mark.part === "head" ? result.text : "" });
        if (mark.part === "head" && index + 1 < outputs.length && WIDGET in outputs.get(index + 1).data) {
          show(index + 1, { "text/plain": "" }); // it has stopped short of the end, and the image has not
        }
      }
    });
  }
}

function marksIn({ model: { outputs } }: CodeCell): (Unfinished | undefined)[] {
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index).metadata.paddlemem as Unfinished | undefined);
}

/** Its kernel is then about to send the result itself. */
function isRunning(cell: CodeCell): boolean {
  const future = cell.outputArea.future as CodeCell["outputArea"]["future"] | null | undefined;
  return future?.isDisposed === false;
}
