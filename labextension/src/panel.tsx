/** The side panel. */

import { ServerConnection } from "@jupyterlab/services";
import { editIcon, ReactWidget, UseSignal } from "@jupyterlab/ui-components";
import * as React from "react";

import { messageOf, type Suspect, type Place, type Run } from "./api";
import { Badges, TimeLeft } from "./badges";
import { icon } from "./icon";
import { sizeText, type Manager } from "./managing";
import { documentOf, labelOf, placeOf } from "./places";
import { keyOf, titleOf, type Runs } from "./runs";
import type { Translator } from "./i18n";

const MOST_SUSPECTS = 3;

interface Actions {
  say: Translator;
  open: (...runs: Run[]) => void;
  manager: Manager;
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
    this.update();
    void this.runs.refresh();
  }

  protected render(): React.ReactElement {
    return (
      <UseSignal signal={this.runs.changed}>
        {() => <RunList runs={this.runs} isShown={this.isVisible} {...this.actions} />}
      </UseSignal>
    );
  }
}

function RunList({ runs, isShown, ...actions }: { runs: Runs; isShown: boolean } & Actions) {
  const { say } = actions;
  // A tick outlasts the search that found its run.
  const [ticked, setTicked] = React.useState<Run[]>([]);
  const shown = runs.all.filter((run) => run.matches);
  const chosen = ticked.map((run) => runs.all.find((each) => keyOf(each) === keyOf(run)) ?? run);
  const choose = (run: Run) => {
    const others = chosen.filter((each) => each !== run);
    setTicked(others.length < chosen.length ? others : [...others, run].sort((a, b) => a.started_unix_s - b.started_unix_s));
  };
  const remove = async () => {
    if (await actions.manager.delete(chosen)) {
      setTicked([]);
    }
  };
  return (
    <>
      <div className="pm-lab-top">
        <h2>{say("Memory runs")}</h2>
        <Tools runs={runs} chosen={chosen} remove={remove} {...actions} />
      </div>
      <Hint runs={runs} isEmpty={shown.length === 0} say={say} />
      {isShown && shown.map((run) => <RunItem key={run.path} run={run} isChosen={chosen.includes(run)} choose={choose} {...actions} />)}
      {runs.listing && runs.listing.older > 0 && (
        <div className="pm-lab-hint">{say("{count} older runs are not listed. The search finds them.", { count: runs.listing.older })}</div>
      )}
    </>
  );
}

function Tools({ runs, chosen, remove, say, open }: { runs: Runs; chosen: Run[]; remove: () => Promise<void> } & Actions) {
  const { listing } = runs;
  const search = say("Search by name, verdict or variable");
  const compare = () => {
    open(...chosen);
  };
  return (
    <>
      <input type="search" placeholder={say("Search runs")} title={search} aria-label={search} onChange={({ target }) => void runs.refresh(target.value)} />
      <div className="pm-lab-line pm-lab-wraps">
        <button disabled={chosen.length !== 2} title={say("Tick two runs. The earlier is compared with the later.")} onClick={compare}>
          {say("Compare")}
        </button>
        <button
          disabled={!chosen.length || !chosen.every((run) => run.has_ended)}
          title={say("Tick runs that have ended.")}
          onClick={() => void remove()}
        >
          {say("Delete")}
          {chosen.length > 0 && ` (${chosen.length})`}
        </button>
        {listing && <span className="pm-lab-quiet pm-lab-disk">{say("{size} on disk", { size: sizeText(listing.size_bytes) })}</span>}
      </div>
    </>
  );
}

function Hint({ runs: { listing, error }, isEmpty, say }: { runs: Runs; isEmpty: boolean; say: Translator }) {
  const hint = () => {
    if (error instanceof ServerConnection.ResponseError && error.response.status === 404) {
      return say("paddlemem's server extension is not running. Restart Jupyter after installing paddlemem.");
    }
    if (error !== null) {
      return say("The server does not answer: {cause}", { cause: messageOf(error) });
    }
    if (listing?.count === 0) {
      return say("No runs yet. Put %%paddlemem above a training cell, or press the chart button in a cell's toolbar.");
    }
    return listing && isEmpty ? say("No run matches the search.") : "";
  };
  return hint() ? <div className="pm-lab-hint">{hint()}</div> : null;
}

function RunItem({ run, isChosen, choose, ...actions }: { run: Run; isChosen: boolean; choose: (run: Run) => void } & Actions) {
  const { say, manager } = actions;
  const { summary } = run;
  const [name, started] = [titleOf(run), startTime(run, say)];
  const open = () => {
    actions.open(run);
  };
  const tick = () => {
    choose(run);
  };
  return (
    <div className="pm-lab-run">
      <div className="pm-lab-line pm-lab-heading">
        <label title={`${name}\n${run.path}`}>
          <input type="checkbox" checked={isChosen} onChange={tick} />
          <span className="pm-lab-name">{name}</span>
        </label>
        <button className="pm-lab-rename" title={say("Rename")} aria-label={say("Rename")} onClick={() => void manager.rename(run)}>
          <editIcon.react tag="span" display="flex" />
        </button>
      </div>
      <button className="pm-lab-open" title={say("Open report")} onClick={open}>
        <span className="pm-lab-line pm-lab-quiet">
          {summary?.is_live ? <span className="pm-lab-live">{say("live")}</span> : started} · {sizeText(run.size_bytes)}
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
