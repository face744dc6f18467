/** The server's runs, kept fresh. */

import { PathExt } from "@jupyterlab/coreutils";
import { Poll } from "@lumino/polling";
import { Signal } from "@lumino/signaling";

import type { Listing, Run, Server } from "./api";

const ACTIVE_MS = 2000;
const RESTING_MS = 10_000;
const FAILING_MS = 60_000;

export class Runs {
  readonly changed = new Signal<this, void>(this);
  listing: Listing | null = null;
  error: unknown = null;
  private search = "";
  private readonly poll: Poll;

  constructor(
    private readonly server: Server,
    private readonly isAnyKernelBusy: () => boolean,
  ) {
    this.poll = new Poll({
      name: "paddlemem:runs",
      factory: () => this.fetch(),
      frequency: { interval: ACTIVE_MS, max: FAILING_MS },
      standby: "when-hidden",
    });
  }

  get all(): Run[] {
    return this.listing?.runs ?? [];
  }

  /** Live ones first, then the newest. */
  ofNotebook(path: string): Run[] {
    return this.all.filter((run) => run.notebook === path);
  }

  /** Ends a rest. */
  wake(): void {
    if (this.poll.frequency.interval === RESTING_MS) {
      void this.poll.refresh();
    }
  }

  /** At once, and from now on with this search. */
  async refresh(search = this.search): Promise<void> {
    this.search = search;
    await this.fetch().catch(() => undefined); // the panel shows `error`
  }

  private async fetch(): Promise<void> {
    try {
      const { search } = this;
      const listing = await this.server.listing(search);
      this.listing = search === this.search ? listing : this.listing;
      this.error = null;
      const isActive = this.isAnyKernelBusy() || this.all.some((run) => run.summary?.is_live ?? !run.is_unreadable);
      this.poll.frequency = { ...this.poll.frequency, interval: isActive ? ACTIVE_MS : RESTING_MS };
    } catch (error) {
      this.error = error;
      throw error; // which makes the poll back off
    } finally {
      this.changed.emit();
    }
  }
}

/** A folder's name may be used again. */
export function keyOf(run: Run): string {
  return `${run.started_unix_s} ${run.path}`;
}

export function titleOf(run: Run): string {
  return run.notebook ? `${PathExt.basename(run.notebook)} · ${run.name}` : run.name;
}
