/** Finds a suspect's line in the notebook or file as it is now. Its text must match, since numbers go stale. */

import { EditorView } from "@codemirror/view";
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { ICellModel, ICodeCellModel } from "@jupyterlab/cells";
import type { CodeEditor } from "@jupyterlab/codeeditor";
import type { IDocumentManager } from "@jupyterlab/docmanager";
import { FileEditor } from "@jupyterlab/fileeditor";
import { NotebookPanel } from "@jupyterlab/notebook";

import type { Suspect, Place, Run } from "./api";

const CELL_LABEL = /^Cell (\d+)$/;
// As in the run folder.
const LONGEST_SOURCE = 200;

export function placeOf(suspect: Suspect): Place | null {
  return suspect.kept_at ?? suspect.allocated_at;
}

export function labelOf(place: Place): string {
  return `${place.file}:${place.line}`;
}

export function placeByLabel(run: Run, label: unknown): Place | undefined {
  const places = (run.summary?.suspects ?? []).flatMap((suspect) => [suspect.kept_at ?? [], suspect.allocated_at ?? []]).flat();
  return places.find((place) => labelOf(place) === label);
}

export function isInCell(place: Place): boolean {
  return CELL_LABEL.test(place.file);
}

/** The server's path of the notebook or file. */
export function documentOf(run: Run, place: Place): string | undefined {
  return isInCell(place) ? (run.notebook ?? undefined) : run.files[place.file];
}

/** From 1. A line that has moved is found if no other is like it. */
export function lineOf(place: Place, text: string): number | undefined {
  const isSame = (line: string) => Array.from(line.trim()).slice(0, LONGEST_SOURCE).join("") === place.source;
  const numbers = text.split("\n").flatMap((line, index) => (isSame(line) ? [index + 1] : []));
  return numbers.includes(place.line) ? place.line : only(numbers);
}

/** A restart uses execution counts again, and a running cell has none, so they only choose among like cells. */
export function cellOf(place: Place, notebook: NotebookPanel): ICellModel | undefined {
  const lineIn = (cell: ICellModel) => lineOf(place, cell.sharedModel.getSource());
  const cells = Array.from(notebook.content.model?.cells ?? []).filter((cell) => cell.type === "code" && lineIn(cell));
  const count = Number(CELL_LABEL.exec(place.file)?.[1]);
  return (
    only(cells.filter((cell) => (cell as ICodeCellModel).executionCount === count)) ??
    only(cells.filter((cell) => lineIn(cell) === place.line)) ??
    only(cells)
  );
}

/** False if the line is no longer there. */
export async function goTo(
  run: Run,
  place: Place,
  documents: IDocumentManager,
  shell: JupyterFrontEnd.IShell,
): Promise<boolean> {
  const path = documentOf(run, place);
  if (path === undefined || !(await exists(path, documents))) {
    return false;
  }
  // Notebook 7 closes a document that it is asked to open again.
  const kind = isInCell(place) ? "Notebook" : "Editor";
  const widget = documents.findWidget(path, kind) ?? documents.openOrReveal(path, kind);
  if (!widget) {
    return true; // Notebook 7 has opened it in a page of its own
  }
  shell.activateById(widget.id);
  await Promise.all([widget.context.ready, widget.revealed]);
  const inFile = widget.content instanceof FileEditor ? widget.content.editor : null;
  const editor = widget instanceof NotebookPanel ? await revealCell(place, widget) : inFile;
  const line = editor && lineOf(place, editor.model.sharedModel.getSource());
  if (editor && line) {
    const position = { line: line - 1, column: Math.max(editor.getLine(line - 1)?.search(/\S/) ?? 0, 0) };
    editor.focus();
    editor.setCursorPosition(position);
    centre(editor, position);
  }
  return Boolean(line);
}

function centre(editor: CodeEditor.IEditor, position: CodeEditor.IPosition): void {
  const effects = EditorView.scrollIntoView(editor.getOffsetAt(position), { y: "center" });
  EditorView.findFromDOM(editor.host)?.dispatch({ effects });
}

async function revealCell(place: Place, notebook: NotebookPanel): Promise<CodeEditor.IEditor | null> {
  const model = cellOf(place, notebook);
  const cell = notebook.content.widgets.find((each) => each.model === model);
  if (!cell) {
    return null;
  }
  notebook.content.activeCellIndex = notebook.content.widgets.indexOf(cell);
  cell.inputHidden = false;
  await notebook.content.scrollToCell(cell, "start");
  await cell.ready;
  return cell.editor;
}

async function exists(path: string, documents: IDocumentManager): Promise<boolean> {
  return documents.services.contents.get(path, { content: false }).then(Boolean, () => false);
}

function only<T>(items: T[]): T | undefined {
  return items.length === 1 ? items[0] : undefined;
}
