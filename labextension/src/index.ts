/** Joins the parts to JupyterLab 4 or Notebook 7. */

import { ILabShell, ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, Notification } from "@jupyterlab/apputils";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { PageConfig } from "@jupyterlab/coreutils";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { IEditorTracker } from "@jupyterlab/fileeditor";
import { INotebookTracker, NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { IStatusBar } from "@jupyterlab/statusbar";
import { ITranslator } from "@jupyterlab/translation";

import { Alerts } from "./alerts";
import { Server, type Place, type Run } from "./api";
import { icon } from "./icon";
import { Manager } from "./managing";
import { Marks } from "./marks";
import { Outputs } from "./outputs";
import { Panel } from "./panel";
import { goTo, labelOf, placeByLabel } from "./places";
import { profileActiveCell } from "./profile";
import { Reports } from "./reports";
import { Runs } from "./runs";
import { Status } from "./status";
import { translatorFor, type Translator } from "./i18n";

const PROFILE_CELL = "paddlemem:profile-cell";
const SHOW_RUNS = "paddlemem:show-runs";

const plugin: JupyterFrontEndPlugin<void> = {
  id: "paddlemem:plugin",
  description: "Shows paddlemem's runs, warns of their end, and marks the lines that leak.",
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager, IEditorExtensionRegistry, ITranslator],
  optional: [ILabShell, IEditorTracker, IStatusBar, ICommandPalette, ILayoutRestorer],
  activate,
};

export default plugin;

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  documents: IDocumentManager,
  editors: IEditorExtensionRegistry,
  translator: ITranslator,
  labShell: ILabShell | null,
  files: IEditorTracker | null,
  statusBar: IStatusBar | null,
  palette: ICommandPalette | null,
  restorer: ILayoutRestorer | null,
): void {
  const isChinese = [translator.languageCode, PageConfig.getOption("paddlememLang")].some((code) => /^zh/.test(code));
  const lang = isChinese ? "zh" : null;
  const say = translatorFor(lang);
  const server = new Server(app.serviceManager.serverSettings, lang);
  const isBusy = (notebook: NotebookPanel) => notebook.sessionContext.session?.kernel?.status === "busy";
  const runs = new Runs(server, () => notebooks.find(isBusy) !== undefined);
  NotebookActions.executionScheduled.connect(() => {
    runs.wake();
  });

  const go = (run: Run, place: Place) =>
    void goTo(run, place, documents, app.shell).then((isFound) => {
      if (!isFound) {
        const message = say("{place} has changed since the run, or is not on this server.", { place: labelOf(place) });
        Notification.info(message, { autoClose: 6000 });
      }
    });
  const reports = new Reports(labShell, server, runs, say, go);
  const open = reports.open.bind(reports);
  new Alerts(runs, server, say, open);
  new Outputs(runs, server, notebooks);

  const panel = new Panel(runs, { say, open, goTo: go, manager: new Manager(server, runs, say) });
  app.shell.add(panel, "left", { rank: 250 });
  restorer?.add(panel, panel.id);

  const newStatus = () => new Status(app.shell, notebooks, runs, open);
  statusBar?.registerStatusItem(plugin.id, { item: newStatus(), align: "left", rank: 5 });
  notebooks.widgetAdded.connect((_, notebook) => {
    followClicksOnSuspects(notebook, runs, go);
    if (!statusBar) {
      notebook.toolbar.addItem("paddlemem-status", newStatus());
    }
  });

  const marks = new Marks(runs, notebooks, files);
  editors.addExtension({
    name: "paddlemem-marks",
    factory: ({ model }) => EditorExtensionRegistry.createImmutableExtension(marks.extensionFor(model)),
  });

  addCommands(app, notebooks, panel, say, lang);
  app.commands.commandExecuted.connect((_, { id }) => {
    if (id === PROFILE_CELL) {
      runs.wake();
    }
  });
  for (const command of [PROFILE_CELL, SHOW_RUNS]) {
    palette?.addItem({ command, category: "paddlemem" });
  }
}

function followClicksOnSuspects(notebook: NotebookPanel, runs: Runs, go: (run: Run, place: Place) => void): void {
  notebook.node.addEventListener("click", ({ target }) => {
    const label = target instanceof Element && target.closest(".pm-suspect .pm-place")?.textContent;
    for (const run of label ? runs.ofNotebook(notebook.context.path) : []) {
      const place = placeByLabel(run, label);
      if (place) {
        go(run, place);
        return;
      }
    }
  });
}

function addCommands(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  panel: Panel,
  say: Translator,
  lang: string | null,
): void {
  const isCodeCell = () =>
    notebooks.currentWidget === app.shell.currentWidget && notebooks.activeCell?.model.type === "code";
  app.commands.addCommand(PROFILE_CELL, {
    label: say("Profile Cell's Memory"),
    caption: say("Profile Cell's Memory"),
    icon,
    isEnabled: isCodeCell,
    isVisible: () => notebooks.activeCell?.model.type === "code",
    execute: () => notebooks.currentWidget && profileActiveCell(notebooks.currentWidget, say, lang),
  });
  app.commands.addCommand(SHOW_RUNS, {
    label: say("Show Memory Runs"),
    execute: () => {
      app.shell.activateById(panel.id);
    },
  });
  const update = () => {
    app.commands.notifyCommandChanged(PROFILE_CELL);
  };
  notebooks.activeCellChanged.connect(update);
  app.shell.currentChanged?.connect(update);
}
