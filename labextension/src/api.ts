/** The server's two routes, and what they answer. paddlemem/render/panel_data.py has the other side. */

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
  warning: string;
  crash_badge: string;
  crash_why: string;
  is_alarming: boolean;
  suspects: Suspect[];
}

export interface Run {
  path: string;
  name: string;
  started_unix_s: number;
  notebook: string | null;
  cell: string | null;
  summary: Summary | null;
  is_unreadable: boolean;
  /** The server's path for each place's file that is under its root. */
  files: Record<string, string>;
}

export interface Listing {
  now_unix_s: number;
  runs: Run[];
  older: number;
}

export class Server {
  /** With no language, each run is in the one that it was recorded in. */
  constructor(
    private readonly settings: ServerConnection.ISettings,
    private readonly lang: string | null,
  ) {}

  async listing(): Promise<Listing> {
    return (await this.get(this.url("runs", {}))).json() as Promise<Listing>;
  }

  async report(path: string): Promise<string> {
    return (await this.get(this.reportUrl(path))).text();
  }

  reportUrl(path: string): string {
    return this.url("report", { path });
  }

  private url(route: string, query: Record<string, string>): string {
    const search = URLExt.objectToQueryString(this.lang ? { ...query, lang: this.lang } : query);
    return URLExt.join(this.settings.baseUrl, "paddlemem", route) + search;
  }

  private async get(url: string): Promise<Response> {
    const response = await ServerConnection.makeRequest(url, {}, this.settings);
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
