"""The traced step's chart and table."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.offline import open_offline, unfold
from tests.device.model import MODEL, TRAIN
from tests.support import MIB, PADDLEMEM, execute, profile_script, write_script

CODE = MODEL.replace("PLACE", "cpu")


def column(page, number):
    return page.locator(f".pm-op-table tbody td:nth-child({number})").all_text_contents()


def alive_bytes(page):
    return sum(page.locator(".pm-alive tbody tr").evaluate_all("rows => rows.map(row => Number(row.dataset.bytes))"))


def point_in_bands(page, across, up):
    page.locator(".pm-band-chart").scroll_into_view_if_needed()
    box = page.locator(".pm-band-chart .nsewdrag").bounding_box()
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def check_bands(page):
    expect(page.locator(".pm-alive-title")).to_contain_text("Alive at the peak")
    expect(page.locator(".pm-band-chart .js-fill").first).to_be_attached()
    at_peak = alive_bytes(page)
    page.mouse.move(*point_in_bands(page, 0.25, 0.6))
    expect(page.locator(".pm-band-tip")).to_contain_text(re.compile(r"2 MiB.*(to_tensor|matmul|tanh).*:\d+", re.DOTALL))
    page.mouse.click(*point_in_bands(page, 0.005, 0.1))
    expect(page.locator(".pm-alive-title")).to_contain_text("Alive at this moment")
    assert 12 * MIB <= alive_bytes(page) < at_peak
    return at_peak


def check_chart_and_table(page):
    expect(page.locator(".pm-op-chart .barlayer path").first).to_be_attached()
    expect(page.locator(".pm-layer-chart")).to_contain_text("backbone")
    assert column(page, 2)[:2] == ["matmul_grad"] * 2  # 3 MiB each, the most

    page.locator(".pm-op-table").get_by_role("button", name="Op", exact=True).click()
    assert column(page, 2)[-4:] == [*["tanh_grad"] * 3, "to_tensor"]
    page.get_by_placeholder("Filter by").fill("stage2.fc")
    assert column(page, 2) == ["matmul", "matmul_grad"]


def test_in_the_report(page):
    hostile = "<img src=x onerror=alert(1)>"
    counter = "print(paddle.base.core.host_memory_stat_peak_value('Allocated', 0))"
    found = profile_script(CODE.replace('"stage1"', repr(hostile)) + TRAIN + counter)
    trouble = open_offline(page, "run/report.html")
    unfold(page)

    for part in (".pm-op-table", ".pm-layer-chart", ".pm-layers", ".pm-alive"):
        expect(page.locator(part)).to_contain_text(hostile)
    check_chart_and_table(page)
    assert check_bands(page) == pytest.approx(int(found["stdout"]), rel=0.02)
    assert (trouble, page.locator("img[src=x]").count()) == ([], 0)


def test_in_a_notebook(lab):
    lab.create("steps.ipynb", f"%load_ext paddlemem\n{CODE}", f"%%paddlemem\n{TRAIN}")
    lab.command("notebook:run-all-cells")
    expect(lab.page.locator(".pm-foot")).to_contain_text("report.html")

    lab.page.locator(".pm-section summary").click()
    expect(lab.page.locator(".pm-uses")).to_contain_text("6 MiB")
    lab.page.locator(".pm-step summary").click()
    expect(lab.page.locator(".pm-op-table")).to_contain_text("Cell 1:")
    check_chart_and_table(lab.page)
    check_bands(lab.page)


def test_a_step_that_failed_is_shown_up_to_the_request(page):
    code = CODE.replace("return paddle.tanh(hidden)", "return paddle.tanh(hidden) + paddle.ones([2**20, 2**20])")
    assert execute(*PADDLEMEM, "run", "-o", "run", write_script(code + TRAIN)).returncode
    assert open_offline(page, "run/report.html") == []
    unfold(page)
    expect(page.locator(".pm-band-chart")).to_contain_text("4 TiB could not be allocated")


def test_small_blocks_are_merged_and_still_add_up(page):
    code = CODE.replace(
        "return paddle.tanh(hidden)", "return functools.reduce(lambda x, _: x.tanh(), range(1500), hidden)"
    )
    found = profile_script("import functools\n" + code + "for _ in range(3): train_step(2)")
    assert open_offline(page, "run/report.html") == []
    unfold(page)
    expect(page.locator(".pm-alive")).to_contain_text("small blocks, merged")
    assert alive_bytes(page) == found["step_peaks"][0]["allocated_bytes"]
