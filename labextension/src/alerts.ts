/** Tells of a run that has died, and of one that is about to. */

import { Notification } from "@jupyterlab/apputils";

import type { Run, Summary } from "./api";
import { titleOf, type Runs } from "./runs";
import type { Translator } from "./i18n";

export class Alerts {
  private openedUnixS: number | null = null;
  private readonly seenLive = new Set<string>();
  private readonly deaths = new Set<string>();
  private readonly warnings = new Map<string, string>();

  constructor(
    runs: Runs,
    private readonly say: Translator,
    private readonly open: (run: Run) => void,
  ) {
    runs.changed.connect(() => {
      this.openedUnixS ??= runs.listing?.now_unix_s ?? null;
      for (const run of runs.all) {
        if (run.summary) {
          this.look(run, run.summary);
        }
      }
    });
  }

  private look(run: Run, summary: Summary): void {
    // A folder's name may be used again.
    const key = `${run.started_unix_s} ${run.path}`;
    const warning = this.warnings.get(key);
    if (summary.is_live) {
      this.seenLive.add(key);
    } else if (warning) {
      Notification.dismiss(warning);
    }
    if (summary.warning && !warning) {
      const message = this.say("{name} is running out of memory: {time}.", {
        name: titleOf(run),
        time: summary.time_left,
      });
      this.warnings.set(key, Notification.warning(message, this.options(run, this.say("Open report"))));
    }
    const isNews = this.seenLive.has(key) || run.started_unix_s > (this.openedUnixS ?? Infinity);
    if (summary.is_alarming && isNews && !this.deaths.has(key)) {
      this.deaths.add(key);
      const message = this.say("{cause}: {name}. {why}", {
        name: titleOf(run),
        cause: summary.crash_badge,
        why: summary.crash_why,
      });
      Notification.error(message, this.options(run, this.say("Open post-mortem")));
    }
  }

  private options(run: Run, label: string): Notification.IOptions<null> {
    const callback = () => {
      this.open(run);
    };
    return { autoClose: false, actions: [{ label, callback, displayType: "accent" }] };
  }
}
