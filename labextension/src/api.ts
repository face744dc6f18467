/** The server's routes, and what they answer. paddlemem/render/panel_data.py has the other side. */

import { URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";

export interface Place {
  file: string;
  line: number;
  source: string | null;
}

export interface Suspect {
  rate: string;
  holder: string;
  mark: string;
  advice: string;
  kept_at: Place | null;
  allocated_at: Place | null;
}

export interface Summary {
  is_live: boolean;
  state: string;
  badge: string;
  headline: string;
  duration_s: number;
  levels: number[];
  peak: string;
  time_left: string;
  crash_badge: string;
  crash_why: string;
  is_alarming: boolean;
  suspects: Suspect[];
  is_near_limit: boolean;
  has_verdict: boolean;
}

export interface Run {
  path: string;
  name: string;
  started_unix_s: number;
  notebook: string | null;
  cell: string | null;
  command: string[];
  size_bytes: number;
  has_ended: boolean;
  ended_unix_s: number;
  is_death_seen: boolean;
  /** The search. */
  matches: boolean;
  summary: Summary | null;
  is_unreadable: boolean;
  /** The server's path for each place's file that is under its root. */
  files: Record<string, string>;
}

export interface Listing {
  now_unix_s: number;
  runs: Run[];
  older: number;
  count: number;
  size_bytes: number;
}

/** A run's result, as its cell would have shown it. */
export interface CellOutput {
  head: string;
  foot: string;
  text: string;
}

export class Server {
  /** With no language, each run is in the one that it was recorded in. */
  constructor(
    private readonly settings: ServerConnection.ISettings,
    private readonly lang: string | null,
  ) {}

  async listing(search: string): Promise<Listing> {
    return (await this.ask(this.url("runs", { search }))).json() as Promise<Listing>;
  }

  async cellOutput({ path }: Run): Promise<CellOutput> {
    return (await this.ask(this.url("cell", { path }))).json() as Promise<CellOutput>;
  }

  /** The report of one run, or the comparison of two. */
  async page(runs: Run[]): Promise<string> {
    return (await this.ask(this.pageUrl(runs))).text();
  }

  pageUrl(runs: Run[]): string {
    const [path = "", after] = runs.map((run) => run.path);
    return after === undefined ? this.url("report", { path }) : this.url("diff", { before: path, after });
  }

  async rename({ path }: Run, name: string): Promise<void> {
    await this.ask(this.url("run", { path, name }), "PATCH");
  }

  async markDeathSeen({ path }: Run): Promise<void> {
    await this.ask(this.url("run", { path }), "PATCH");
  }

  async delete({ path }: Run): Promise<void> {
    await this.ask(this.url("run", { path }), "DELETE");
  }

  private url(route: string, query: Record<string, string>): string {
    const search = URLExt.objectToQueryString(this.lang ? { ...query, lang: this.lang } : query);
    return URLExt.join(this.settings.baseUrl, "paddlemem", route) + search;
  }

  private async ask(url: string, method = "GET"): Promise<Response> {
    const response = await ServerConnection.makeRequest(url, { method }, this.settings);
    if (!response.ok) {
      const isExplained = response.headers.get("Content-Type")?.startsWith("text/plain");
      throw new ServerConnection.ResponseError(response, isExplained ? await response.text() : undefined);
    }
    return response;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
