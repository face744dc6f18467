/** Renames and deletes runs, after asking. */

import { Dialog, InputDialog, showDialog, showErrorMessage } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";

import { messageOf, type Run, type Server } from "./api";
import type { Translator } from "./i18n";
import type { Runs } from "./runs";

export class Manager {
  constructor(
    private readonly server: Server,
    private readonly runs: Runs,
    private readonly say: Translator,
  ) {}

  async rename(run: Run): Promise<void> {
    const { say } = this;
    const title = say("Name this run");
    const { value } = await InputDialog.getText({ title, text: run.name, okLabel: say("Rename"), cancelLabel: say("Cancel") });
    if (value !== null && value !== run.name) {
      await this.server.rename(run, value).catch((error: unknown) => showErrorMessage(say("The run was not renamed"), messageOf(error)));
      await this.runs.refresh();
    }
  }

  /** False if the user declined. */
  async delete(chosen: Run[]): Promise<boolean> {
    const { say } = this;
    const { button } = await showDialog({
      title: say("Delete these runs for good, and free {size}?", { size: sizeText(chosen.reduce((sum, run) => sum + run.size_bytes, 0)) }),
      body: listOf(chosen.map(({ path }) => path)),
      buttons: [Dialog.cancelButton({ label: say("Cancel") }), Dialog.warnButton({ label: say("Delete") })],
      defaultButton: 0,
    });
    const refusals: string[] = [];
    for (const run of button.accept ? chosen : []) {
      await this.server.delete(run).catch((error: unknown) => refusals.push(say("{label}: {value}", { label: run.path, value: messageOf(error) })));
    }
    await this.runs.refresh();
    if (refusals.length) {
      await showDialog({ title: say("These runs were not deleted"), body: listOf(refusals), buttons: [Dialog.okButton({ label: say("Close") })] });
    }
    return button.accept;
  }
}

export function sizeText(bytes: number): string {
  const power = [0, 1, 2].find((each) => bytes < 999.5 * 1024 ** each) ?? 3;
  return `${Number((bytes / 1024 ** power).toPrecision(bytes < 10 * 1024 ** power ? 2 : 3))} ${["B", "KiB", "MiB", "GiB"][power] ?? ""}`;
}

function listOf(lines: string[]): Widget {
  const node = document.createElement("ul");
  node.append(...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  return new Widget({ node });
}
