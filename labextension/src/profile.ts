/** Runs one cell under paddlemem, and leaves its text as it is. */

import { Notification } from "@jupyterlab/apputils";
import { CodeCell } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";

import type { Translator } from "./i18n";

const LOAD = "get_ipython().extension_manager.load_extension('paddlemem')";
const HINT_MS = 6000;

export async function profileActiveCell(panel: NotebookPanel, say: Translator, lang: string | null): Promise<void> {
  const { content: notebook, sessionContext } = panel;
  const cell = notebook.activeCell;
  if (!(cell instanceof CodeCell) || !cell.model.sharedModel.getSource().trim()) {
    return;
  }
  await sessionContext.ready;
  const kernel = sessionContext.session?.kernel;
  if (!kernel) {
    Notification.warning(say("This notebook has no kernel."), { autoClose: HINT_MS });
    return;
  }
  if (kernel.status === "busy") {
    Notification.info(say("The cell will be profiled when the kernel is free."), { autoClose: HINT_MS });
  }
  const order = `next-cell ${encodeURIComponent(cell.model.id)}${lang ? ` --lang ${lang}` : ""}`;
  const hasMagic = /^\s*%%paddlemem\b/.test(cell.model.sharedModel.getSource());
  const code = hasMagic ? LOAD : `${LOAD}; get_ipython().run_line_magic('paddlemem', ${JSON.stringify(order)})`;
  // The cell waits for the answer: if paddlemem cannot start, hours of training should not either.
  const { content: reply } = await kernel.requestExecute({ code, silent: true, store_history: false }).done;
  if (reply.status === "error") {
    const isMissing = reply.ename === "ModuleNotFoundError" && reply.evalue.includes("paddlemem");
    const message = isMissing ? say("paddlemem is not installed in this kernel's environment.") : reply.evalue;
    Notification.error(message, { autoClose: false });
  } else if (reply.status === "ok" && notebook.widgets.includes(cell)) {
    // NotebookActions would leave edit mode. The user may be typing elsewhere by now, and keys would become commands.
    await CodeCell.execute(cell, sessionContext, { recordTiming: notebook.notebookConfig.recordTiming });
  }
}
