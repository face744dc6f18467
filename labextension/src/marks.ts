/** Marks the line that keeps a leak, in cells and in files. The mark goes when the line is changed. */

import { StateEffect, type Extension } from "@codemirror/state";
import { Decoration, ViewPlugin, type DecorationSet, type EditorView, type ViewUpdate } from "@codemirror/view";
import type { CodeEditor } from "@jupyterlab/codeeditor";
import { PathExt } from "@jupyterlab/coreutils";
import type { IEditorTracker } from "@jupyterlab/fileeditor";
import type { INotebookTracker } from "@jupyterlab/notebook";
import { Signal } from "@lumino/signaling";

import type { Place, Run } from "./api";
import { cellOf, documentOf, isInCell, lineOf, placeOf } from "./places";
import type { Runs } from "./runs";

interface Mark {
  place: Place;
  text: string;
  advice: string;
}

const redraw = StateEffect.define();

export class Marks {
  private byModel = new Map<CodeEditor.IModel, Mark[]>();
  private readonly changed = new Signal<this, Set<CodeEditor.IModel>>(this);

  constructor(
    private readonly runs: Runs,
    private readonly notebooks: INotebookTracker,
    private readonly files: IEditorTracker | null,
  ) {
    const update = () => {
      this.update();
    };
    runs.changed.connect(update);
    notebooks.widgetAdded.connect((_, widget) => void widget.context.ready.then(update));
    files?.widgetAdded.connect(update);
  }

  extensionFor(model: CodeEditor.IModel): Extension {
    const decorate = (view: EditorView) => decorations(this.byModel.get(model) ?? [], view);
    return ViewPlugin.define(
      (view) => {
        const onChange = (_: unknown, models: Set<CodeEditor.IModel>) => {
          if (models.has(model)) {
            view.dispatch({ effects: redraw.of(null) });
          }
        };
        this.changed.connect(onChange);
        return {
          decorations: decorate(view),
          update({ docChanged, transactions }: ViewUpdate) {
            if (docChanged || transactions.some(({ effects }) => effects.some((effect) => effect.is(redraw)))) {
              this.decorations = decorate(view);
            }
          },
          destroy: () => this.changed.disconnect(onChange),
        };
      },
      { decorations: (plugin) => plugin.decorations },
    );
  }

  private update(): void {
    const before = this.byModel;
    this.byModel = new Map();
    for (const run of latestOfEach(this.runs.all)) {
      for (const suspect of run.summary?.state === "leak" ? run.summary.suspects : []) {
        const place = placeOf(suspect);
        const model = place && this.modelOf(run, place);
        if (model) {
          this.byModel.set(model, [...(this.byModel.get(model) ?? []), { place, text: suspect.mark, advice: suspect.advice }]);
        }
      }
    }
    const differs = (model: CodeEditor.IModel) =>
      JSON.stringify(before.get(model)) !== JSON.stringify(this.byModel.get(model));
    this.changed.emit(new Set([...before.keys(), ...this.byModel.keys()].filter(differs)));
  }

  private modelOf(run: Run, place: Place): CodeEditor.IModel | undefined {
    const path = documentOf(run, place);
    if (!isInCell(place)) {
      return this.files?.find((widget) => widget.context.path === path)?.content.model;
    }
    const notebook = this.notebooks.find((widget) => widget.context.path === path);
    return notebook && cellOf(place, notebook);
  }
}

/** A later verdict on the same cell or script replaces an earlier one, so a leak that was fixed is not marked. */
function latestOfEach(runs: Run[]): Run[] {
  const latest = new Map<string, Run>();
  for (const run of runs.filter(({ summary }) => summary?.state === "leak" || summary?.state === "stable")) {
    const key = run.cell ? `${run.notebook ?? ""} ${run.cell}` : `${PathExt.dirname(run.path)} ${scriptOf(run)}`;
    latest.set(key, latest.get(key) ?? run);
  }
  return [...latest.values()];
}

function scriptOf({ command, name }: Run): string {
  return command.find((word) => word.endsWith(".py")) ?? name;
}

function decorations(marks: Mark[], view: EditorView): DecorationSet {
  const { doc } = view.state;
  const byLine = new Map(marks.map((mark) => [lineOf(mark.place, doc.toString()), mark] as const).reverse());
  const ranges = [...byLine].flatMap(([line, { text, advice }]) => {
    const decoration = Decoration.line({ class: "pm-lab-leak", attributes: { "data-leak": text, title: advice } });
    return line ? [decoration.range(doc.line(line).from)] : [];
  });
  return Decoration.set(ranges, true);
}
