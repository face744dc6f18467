/** What the panel and the status bar both show. */

import * as React from "react";

import type { Summary } from "./api";

export function Badges({ summary }: { summary: Summary }) {
  return (
    <>
      {summary.crash_badge && (
        <span className="pm-lab-badge" data-state={summary.is_alarming ? "crash" : "ended"}>
          {summary.crash_badge}
        </span>
      )}
      {summary.has_verdict && (
        <span className="pm-lab-badge" data-state={summary.state}>
          {summary.badge}
        </span>
      )}
    </>
  );
}

export function TimeLeft({ summary }: { summary: Summary }) {
  return <span className={summary.is_near_limit ? "pm-lab-near" : ""}>{summary.time_left || summary.peak}</span>;
}
