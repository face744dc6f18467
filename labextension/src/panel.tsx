/** The side panel. */

import { ServerConnection } from "@jupyterlab/services";
import { ReactWidget, UseSignal } from "@jupyterlab/ui-components";
import * as React from "react";

import { messageOf, type Suspect, type Place, type Run } from "./api";
import { Badges, TimeLeft } from "./badges";
import { icon } from "./icon";
import { documentOf, labelOf, placeOf } from "./places";
import { titleOf, type Runs } from "./runs";
import type { Translator } from "./i18n";

const MOST_SUSPECTS = 3;

interface Actions {
  say: Translator;
  open: (run: Run) => void;
  goTo: (run: Run, place: Place) => void;
}

export class Panel extends ReactWidget {
  constructor(
    private readonly runs: Runs,
    private readonly actions: Actions,
  ) {
    super();
    this.id = "paddlemem-runs";
    this.addClass("pm-lab-panel");
    Object.assign(this.title, { icon, caption: actions.say("Memory runs") });
  }

  protected onAfterShow(): void {
    this.runs.wake();
    this.update();
  }

  protected render(): React.ReactElement {
    return (
      <UseSignal signal={this.runs.changed}>
        {() => this.isVisible && <RunList runs={this.runs} {...this.actions} />}
      </UseSignal>
    );
  }
}

function RunList({ runs, ...actions }: { runs: Runs } & Actions) {
  const { say } = actions;
  const { listing, error } = runs;
  const isMissing = error instanceof ServerConnection.ResponseError && error.response.status === 404;
  return (
    <>
      <h2>{say("Memory runs")}</h2>
      {error !== null && (
        <div className="pm-lab-hint">
          {isMissing
            ? say("paddlemem's server extension is not running. Restart Jupyter after installing paddlemem.")
            : say("The server does not answer: {cause}", { cause: messageOf(error) })}
        </div>
      )}
      {listing?.runs.length === 0 && (
        <div className="pm-lab-hint">
          {say("No runs yet. Put %%paddlemem above a training cell, or press the chart button in a cell's toolbar.")}
        </div>
      )}
      {runs.all.map((run) => (
        <RunItem key={run.path} run={run} {...actions} />
      ))}
      {listing && listing.older > 0 && (
        <div className="pm-lab-hint">{say("{count} older runs are not listed.", { count: listing.older })}</div>
      )}
    </>
  );
}

function RunItem({ run, ...actions }: { run: Run } & Actions) {
  const { say } = actions;
  const { summary } = run;
  const open = () => {
    actions.open(run);
  };
  return (
    <div className="pm-lab-run">
      <button className="pm-lab-open" title={`${titleOf(run)}\n${run.path}`} onClick={open}>
        <span className="pm-lab-line">
          <span className="pm-lab-name">{titleOf(run)}</span>
          {summary?.is_live ? (
            <span className="pm-lab-quiet pm-lab-live">● {say("live")}</span>
          ) : (
            <span className="pm-lab-quiet">{startTime(run, say)}</span>
          )}
        </span>
        {summary ? (
          <>
            <span className="pm-lab-line pm-lab-wraps">
              <Badges summary={summary} />
              <TimeLeft summary={summary} />
            </span>
            <Chart levels={summary.levels} />
            <span className="pm-lab-headline">{summary.crash_why || summary.headline}</span>
          </>
        ) : (
          <span className="pm-lab-headline">
            {run.is_unreadable ? say("This run cannot be read.") : say("Reading…")}
          </span>
        )}
      </button>
      {summary?.suspects.slice(0, MOST_SUSPECTS).map((suspect, index) => <SuspectItem key={index} run={run} suspect={suspect} {...actions} />)}
    </div>
  );
}

function SuspectItem({ run, suspect, goTo }: { run: Run; suspect: Suspect } & Actions) {
  const place = placeOf(suspect);
  if (!place && !suspect.holder) {
    return null;
  }
  const go = () => {
    if (place) {
      goTo(run, place);
    }
  };
  return (
    <button className="pm-lab-suspect" title={suspect.advice} disabled={!place?.source || !documentOf(run, place)} onClick={go}>
      <code className="pm-lab-place">{place && labelOf(place)}</code> <code>{suspect.holder}</code>{" "}
      <span className="pm-lab-quiet">{suspect.rate}</span>
    </button>
  );
}

function Chart({ levels }: { levels: number[] }) {
  const right = levels.length - 1;
  const points = levels.map((level, index) => `${index},${100 - level}`).join(" ");
  return right < 1 ? null : (
    <svg className="pm-lab-chart" viewBox={`0 -5 ${right} 105`} preserveAspectRatio="none" aria-hidden>
      <polygon points={`0,100 ${points} ${right},100`} />
      <polyline points={points} />
    </svg>
  );
}

function startTime(run: Run, say: Translator): string {
  const format = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hour12: false } as const;
  return new Date(run.started_unix_s * 1000).toLocaleString(say.locale, format);
}
