/** Tells of a run that has died, and of one that is about to. */

import { Notification } from "@jupyterlab/apputils";

import type { Run, Server, Summary } from "./api";
import { keyOf, titleOf, type Runs } from "./runs";
import type { Translator } from "./i18n";

// JupyterLab cuts a longer message short.
const LONGEST_MESSAGE = 140;
const LONGEST_TITLE = 50;
// Of the deaths while no page was open, only the latest are news.
const MOST_PAST_DEATHS = 3;
const OLDEST_NEWS_S = 14 * 86_400;
const QUIET_S = 20;

export class Alerts {
  private openedUnixS: number | null = null;
  private readonly deaths = new Set<string>();
  private pastDeaths = 0;
  private readonly warnings = new Map<string, string>();
  private readonly quietUntilS = new Map<string, number>();

  constructor(
    runs: Runs,
    private readonly server: Server,
    private readonly say: Translator,
    private readonly open: (run: Run) => void,
  ) {
    runs.changed.connect(() => {
      this.openedUnixS ??= runs.listing?.now_unix_s ?? null;
      for (const run of [...runs.all].sort((a, b) => b.ended_unix_s - a.ended_unix_s)) {
        if (run.summary) {
          this.warn(run, run.summary);
          this.tellDeath(run, run.summary);
        }
      }
    });
  }

  /** It follows the forecast, and goes with it. A forecast that comes and goes does not raise it each time. */
  private warn(run: Run, summary: Summary): void {
    const id = this.warnings.get(keyOf(run));
    const message = this.say("{name} is running out of memory: {time}.", { name: shortTitle(run), time: summary.time_left });
    if (id === undefined) {
      if (summary.is_near_limit && summary.duration_s >= (this.quietUntilS.get(keyOf(run)) ?? 0)) {
        this.warnings.set(keyOf(run), Notification.warning(message, this.options(run, this.say("Open report"))));
      }
    } else if (summary.time_left) {
      if (Notification.manager.notifications.some((shown) => shown.id === id && shown.message !== message)) {
        Notification.update({ id, message });
      }
    } else {
      Notification.dismiss(id);
      this.warnings.delete(keyOf(run));
      this.quietUntilS.set(keyOf(run), summary.duration_s + QUIET_S);
    }
  }

  /** The run folder remembers that it was told, so no later page tells it again. */
  private tellDeath(run: Run, summary: Summary): void {
    if (!summary.is_alarming || run.is_death_seen || this.deaths.has(keyOf(run))) {
      return;
    }
    this.deaths.add(keyOf(run));
    const ageS = (this.openedUnixS ?? 0) - run.ended_unix_s;
    if (ageS > OLDEST_NEWS_S) {
      return;
    }
    if (ageS <= 0 || ++this.pastDeaths <= MOST_PAST_DEATHS) {
      Notification.error(this.deathMessage(run, summary), this.options(run, this.say("Open post-mortem")));
    }
    this.server.markDeathSeen(run).catch(() => undefined); // a folder that is read-only is told of again
  }

  /** As many whole sentences as fit. */
  private deathMessage(run: Run, summary: Summary): string {
    const holder = summary.state === "leak" ? summary.suspects[0]?.holder : undefined;
    const [why = ""] = summary.crash_why.split(/(?<=\.) |(?<=。)/);
    return [holder ? this.say("The leak was in {holder}.", { holder }) : "", why].filter(Boolean).reduce(
      (first, second) => {
        const longer = this.say("{first} {second}", { first, second });
        return longer.length <= LONGEST_MESSAGE ? longer : first;
      },
      this.say("{cause}: {name}.", { cause: summary.crash_badge, name: shortTitle(run) }),
    );
  }

  private options(run: Run, label: string): Notification.IOptions<null> {
    const callback = () => {
      this.open(run);
    };
    return { autoClose: false, actions: [{ label, callback, displayType: "accent" }] };
  }
}

function shortTitle(run: Run): string {
  const letters = Array.from(titleOf(run));
  return letters.length > LONGEST_TITLE ? `…${letters.slice(-LONGEST_TITLE).join("")}` : letters.join("");
}
