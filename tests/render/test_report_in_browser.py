import dataclasses
from pathlib import Path

import pytest
from playwright.sync_api import expect

from paddlemem import cli
from paddlemem.core.run.records import CellMark
from paddlemem.render.report import render_report
from tests.analysis.made_up import leaking_run
from tests.browser.axe import serious_faults
from tests.browser.offline import open_offline, unfold
from tests.core.run.samples import RELEASED, SAMPLE
from tests.support import PADDLEMEM, succeed


def test_the_report_works_with_the_network_blocked(page):
    succeed(*PADDLEMEM, "report", SAMPLE, "--html", "report.html")
    trouble = open_offline(page, "report.html")

    expect(page.locator(".pm-verdict")).to_contain_text("Leaking")
    unfold(page)
    expect(page.locator(".stack").first).to_contain_text("kept.append(np.ones(2**18))")
    expect(page.locator(".facts")).to_contain_text("paddle")
    for flame in ("#survivors", "#peak"):
        expect(page.locator(flame)).to_contain_text("train.py:11")
    page.locator("#timeline .nsewdrag").first.hover(force=True)
    expect(page.locator("#timeline .hoverlayer")).to_contain_text("MiB")
    assert trouble == []


def test_the_report_is_small_and_its_plotly_has_each_type_of_trace(page):
    succeed(*PADDLEMEM, "report", SAMPLE, "--html", "report.html")
    assert Path("report.html").stat().st_size < 1_500_000
    open_offline(page, "report.html")
    unfold(page)
    traces = page.locator(".js-plotly-plot").evaluate_all(
        "all => all.flatMap(plot => plot._fullData.map(it => [plot.data[it.index].type ?? 'scatter', it.type]))"
    )
    assert {tuple(pair) for pair in traces} >= {("scatter", "scatter"), ("icicle", "icicle")}
    assert all(asked == drawn for asked, drawn in traces)


def test_the_users_text_stays_text(page):
    hostile = "</script><img src=x onerror=alert(1)><a href='x'>\"&amp;"
    run = leaking_run(file=f"/tmp/{hostile}.py", source=hostile)
    run.manifest = dataclasses.replace(run.manifest, name=hostile, command=(hostile,))
    run.cells.append(CellMark(5.0, hostile))
    Path("report.html").write_text(render_report([run], "en", share=False), encoding="utf-8")
    trouble = open_offline(page, "report.html")

    unfold(page)
    for place in ("h1", ".pm-suspects", ".stack", "#survivors", "#timeline"):
        expect(page.locator(place)).to_contain_text(hostile)
    assert page.locator("img[src=x], a[href], svg a").count() == 0
    assert trouble == []


def test_the_report_has_its_chart_without_scripts(browser):
    Path("report.html").write_text(render_report([leaking_run()], "zh", share=True), encoding="utf-8")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(Path("report.html").resolve().as_uri())
        expect(page.locator("#timeline img")).to_be_visible()
        expect(page.locator(".pm-verdict")).to_contain_text("内存泄漏")


@pytest.mark.parametrize(
    ("words", "lang", "scheme"),
    [
        (["report", RELEASED["killed"]], "en", "light"),
        (["report", RELEASED["advice"], "--fit", "32M"], "zh", "dark"),
        (["report", RELEASED["gpu"]], "en", "dark"),
        (["diff", RELEASED["finished"], RELEASED["killed"]], "zh", "light"),
    ],
)
def test_a_page_fits_a_phone_and_is_accessible(page, words, lang, scheme):
    assert cli.main([*map(str, words), "--html", "page.html", "--lang", lang]) == 0
    page.set_viewport_size({"width": 390, "height": 844})
    page.emulate_media(color_scheme=scheme)
    trouble = open_offline(page, "page.html")
    expect(page.locator(".pm-verdict")).to_be_in_viewport(ratio=1)
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert serious_faults(page) == []
    assert trouble == []


def test_long_names_wrap_on_a_phone_and_the_fix_is_on_the_first_screen(page):
    run = leaking_run(file=f"/tmp/{'folder' * 12}/train.py", source="x" * 200)
    Path("report.html").write_text(render_report([run], "en", share=False), encoding="utf-8")
    page.set_viewport_size({"width": 390, "height": 844})
    open_offline(page, "report.html")
    expect(page.get_by_text("Fix:")).to_be_in_viewport(ratio=1)
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_printing_unfolds_the_report_and_folds_it_again(page):
    assert cli.main(["report", str(SAMPLE), "--html", "report.html"]) == 0
    open_offline(page, "report.html")
    page.evaluate(
        "addEventListener('beforeprint', () => folded = document.querySelectorAll('details:not([open])').length)"
    )
    page.pdf()
    assert page.evaluate("folded") == 0
    expect(page.locator("#survivors")).to_contain_text("train.py:11")
    expect(page.locator("details[open]")).to_have_count(0)
