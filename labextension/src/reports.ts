/** A run's report, or a comparison of two, in a tab. Its scripts run, but with an origin of their own and none of the server's rights. */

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
      for (const { content } of this.tabs.values()) {
        content.follow(runs.all);
      }
    });
    window.addEventListener("message", ({ source, data }) => {
      const run = [...this.tabs.values()].find(({ content }) => content.isIn(source))?.content.runs.at(-1);
      const place = run && placeByLabel(run, data);
      if (place) {
        goTo(run, place);
      }
    });
  }

  open(...runs: Run[]): void {
    const url = this.server.pageUrl(runs);
    if (!this.shell) {
      // Notebook 7 has a page for each document. The server's own header sandboxes this one.
      window.open(url, "_blank", "noopener");
      return;
    }
    let tab = this.tabs.get(url);
    if (!tab) {
      tab = this.newTab(runs, url);
      this.shell.add(tab, "main");
    }
    this.shell.activateById(tab.id);
    if (tab.content.isOutOfDate) {
      void tab.content.load();
    }
  }

  private newTab(runs: Run[], url: string): MainAreaWidget<Report> {
    const content = new Report(runs, this.server, this.say);
    const tab = new MainAreaWidget({ content });
    const onClick = () => void content.load();
    tab.toolbar.addItem("refresh", new ToolbarButton({ icon: refreshIcon, label: this.say("Refresh"), onClick }));
    this.tabs.set(url, tab);
    tab.disposed.connect(() => this.tabs.delete(url));
    return tab;
  }
}

class Report extends Widget {
  isOutOfDate = true;
  private readonly frame = document.createElement("iframe");

  constructor(
    public runs: Run[],
    private readonly server: Server,
    private readonly say: Translator,
  ) {
    super();
    this.addClass("pm-lab-report");
    this.showTitle();
    this.frame.name = "paddlemem";
    this.frame.sandbox.add("allow-scripts", "allow-downloads");
    this.showHint(say("Reading…"));
  }

  isIn(source: MessageEventSource | null): boolean {
    return source !== null && source === this.frame.contentWindow;
  }

  /** Only the run's end reloads it unasked, since a reload loses the zoom. */
  follow(all: Run[]): void {
    const states = () => this.runs.map((run) => [run.started_unix_s, run.summary?.is_live ?? false]).join();
    const before = states();
    this.runs = this.runs.map((run) => all.find(({ path }) => path === run.path) ?? run);
    this.showTitle();
    if (states() !== before) {
      void this.load();
    }
  }

  async load(): Promise<void> {
    this.isOutOfDate = this.runs.some((run) => run.summary?.is_live ?? true);
    try {
      this.frame.srcdoc = await this.server.page(this.runs);
      if (!this.frame.parentNode) {
        this.node.replaceChildren(this.frame);
      }
    } catch (error) {
      this.isOutOfDate = true;
      this.showHint(this.say("The report cannot be shown: {cause}", { cause: messageOf(error) }));
    }
  }

  private showTitle(): void {
    this.frame.title = this.runs.map(titleOf).join(" → ");
    Object.assign(this.title, { label: this.frame.title, caption: this.runs.map(({ path }) => path).join(" → "), icon });
  }

  private showHint(text: string): void {
    const hint = Object.assign(document.createElement("div"), { className: "pm-lab-hint", textContent: text });
    this.node.replaceChildren(hint);
  }
}
