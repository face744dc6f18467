"""The traced step's chart and table."""

from playwright.sync_api import expect

from tests.browser.offline import open_offline
from tests.device.model import MODEL, TRAIN
from tests.support import profile_script

CODE = MODEL.replace("PLACE", "cpu")


def column(page, number):
    return page.locator(f".pm-op-table tbody td:nth-child({number})").all_text_contents()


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
    profile_script(CODE.replace('"stage1"', repr(hostile)) + TRAIN)
    trouble = open_offline(page, "run/report.html")

    for part in (".pm-op-table", ".pm-layer-chart", ".pm-layers"):
        expect(page.locator(part)).to_contain_text(hostile)
    check_chart_and_table(page)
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
