import dataclasses
from pathlib import Path

from playwright.sync_api import expect

from paddlemem.core.run.records import CellMark
from paddlemem.render.report import render_report
from tests.analysis.made_up import leaking_run
from tests.browser.offline import open_offline
from tests.core.run.samples import SAMPLE
from tests.support import PADDLEMEM, succeed


def test_the_report_works_with_the_network_blocked(page):
    succeed(*PADDLEMEM, "report", SAMPLE, "--html", "report.html")
    trouble = open_offline(page, "report.html")

    expect(page.locator(".pm-verdict")).to_contain_text("Leaking")
    expect(page.locator(".stack").first).to_contain_text("kept.append(np.ones(2**18))")
    expect(page.locator(".facts")).to_contain_text("paddle")
    for flame in ("#survivors", "#peak"):
        expect(page.locator(flame)).to_contain_text("train.py:11")
    page.locator("#timeline .nsewdrag").first.hover(force=True)
    expect(page.locator("#timeline .hoverlayer")).to_contain_text("MiB")
    assert trouble == []


def test_the_users_text_stays_text(page):
    hostile = "</script><img src=x onerror=alert(1)><a href='x'>\"&amp;"
    run = leaking_run(file=f"/tmp/{hostile}.py", source=hostile)
    run.manifest = dataclasses.replace(run.manifest, name=hostile, command=(hostile,))
    run.cells.append(CellMark(5.0, hostile))
    Path("report.html").write_text(render_report([run], "en", share=False), encoding="utf-8")
    trouble = open_offline(page, "report.html")

    for place in ("h1", ".pm-suspects", ".stack", "#survivors", "#timeline"):
        expect(page.locator(place)).to_contain_text(hostile)
    assert page.locator("img, a[href], svg a").count() == 0
    assert trouble == []


def test_the_report_has_its_chart_without_scripts(browser):
    Path("report.html").write_text(render_report([leaking_run()], "zh", share=True), encoding="utf-8")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(Path("report.html").resolve().as_uri())
        expect(page.locator("#timeline img")).to_be_visible()
        expect(page.locator(".pm-verdict")).to_contain_text("内存泄漏")
