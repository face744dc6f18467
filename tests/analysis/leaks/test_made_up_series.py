"""The whole analysis, on 2,000 seeded series of which half leak."""

from collections import defaultdict

from paddlemem.analysis.analyse import analyse
from tests.analysis.leaks.made_up_series import made_up_series
from tests.analysis.made_up import made_up_run


def test_no_leak_is_called_stable_and_few_healthy_runs_a_leak():
    found = defaultdict(list)
    for seed in range(2000):
        series = made_up_series(seed)
        findings = analyse(made_up_run(lambda step, values=series.values: values[step - 1], len(series.values)))
        found[series.leaks, findings.verdict].append((seed, series.name))
        if findings.verdict == "inconclusive":
            assert findings.needs.steps > 0, (seed, series.name)

    assert found[True, "stable"] == []
    assert len(found[False, "leak"]) < 10, found[False, "leak"]
    # "Inconclusive" every time would pass both of those.
    assert min(len(found[True, "leak"]), len(found[False, "stable"])) >= 900
