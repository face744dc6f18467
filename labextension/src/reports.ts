/** A run's report in a tab. Its scripts run, but with an origin of their own and none of the server's rights. */

import type { ILabShell } from "@jupyterlab/application";
import { MainAreaWidget } from "@jupyterlab/apputils";
import { refreshIcon, ToolbarButton } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import { messageOf, type Place, type Run, type Server } from "./api";
import { icon } from "./icon";
import { placeByLabel } from "./places";
import { titleOf, type Runs } from "./runs";
import type { Translator } from "./i18n";

export class Reports {
  private readonly tabs = new Map<string, MainAreaWidget<Report>>();

  constructor(
    private readonly shell: ILabShell | null,
    private readonly server: Server,
    runs: Runs,
    private readonly say: Translator,
    goTo: (run: Run, place: Place) => void,
  ) {
    runs.changed.connect(() => {
      for (const run of runs.all) {
        this.tabs.get(run.path)?.content.follow(run);
      }
    });
    window.addEventListener("message", ({ source, data }) => {
      const report = [...this.tabs.values()].find(({ content }) => content.isIn(source))?.content;
      const place = report && placeByLabel(report.run, data);
      if (place) {
        goTo(report.run, place);
      }
    });
  }

  open(run: Run): void {
    if (!this.shell) {
      // Notebook 7 has a page for each document. The server's own header sandboxes this one.
      window.open(this.server.reportUrl(run.path), "_blank", "noopener");
      return;
    }
    let tab = this.tabs.get(run.path);
    if (!tab) {
      tab = this.newTab(run);
      this.shell.add(tab, "main");
    }
    this.shell.activateById(tab.id);
    if (tab.content.isOutOfDate) {
      void tab.content.load();
    }
  }

  private newTab(run: Run): MainAreaWidget<Report> {
    const content = new Report(run, this.server, this.say);
    const tab = new MainAreaWidget({ content });
    Object.assign(tab.title, { label: titleOf(run), caption: run.path, icon });
    const onClick = () => void content.load();
    tab.toolbar.addItem("refresh", new ToolbarButton({ icon: refreshIcon, label: this.say("Refresh"), onClick }));
    this.tabs.set(run.path, tab);
    tab.disposed.connect(() => this.tabs.delete(run.path));
    return tab;
  }
}

class Report extends Widget {
  isOutOfDate = true;
  private readonly frame = document.createElement("iframe");

  constructor(
    public run: Run,
    private readonly server: Server,
    private readonly say: Translator,
  ) {
    super();
    this.addClass("pm-lab-report");
    this.frame.name = "paddlemem";
    this.frame.title = titleOf(run);
    this.frame.sandbox.add("allow-scripts", "allow-downloads");
    this.showHint(say("Reading…"));
  }

  isIn(source: MessageEventSource | null): boolean {
    return source !== null && source === this.frame.contentWindow;
  }

  /** Only the run's end reloads it unasked, since a reload loses the zoom. */
  follow(run: Run): void {
    const hasEnded = this.run.summary?.is_live && run.summary?.is_live === false;
    const isAnother = this.run.started_unix_s !== run.started_unix_s; // under the same folder's name
    this.run = run;
    if (hasEnded || isAnother) {
      void this.load();
    }
  }

  async load(): Promise<void> {
    this.isOutOfDate = this.run.summary?.is_live ?? true;
    try {
      this.frame.srcdoc = await this.server.report(this.run.path);
      if (!this.frame.parentNode) {
        this.node.replaceChildren(this.frame);
      }
    } catch (error) {
      this.isOutOfDate = true;
      this.showHint(this.say("The report cannot be shown: {cause}", { cause: messageOf(error) }));
    }
  }

  private showHint(text: string): void {
    const hint = Object.assign(document.createElement("div"), { className: "pm-lab-hint", textContent: text });
    this.node.replaceChildren(hint);
  }
}
