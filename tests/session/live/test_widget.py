import json

import nbformat
from nbclient import NotebookClient
from playwright.sync_api import expect

from tests.browser.lab import running_lab
from tests.support import SMALL_MODEL, wait_until

SET_UP = f"%load_ext paddlemem\nimport os, time\n{SMALL_MODEL}"
# It goes on until the test lets it end, and leaks 750 MiB at the most.
LEAKING_CELL = """%%paddlemem
kept, steps = [], iter(range(6000, -1, -1))
while not os.path.exists("enough") and next(steps):
    train_step()
    kept.append(np.ones(2**14))
    time.sleep(0.02)"""
PLOT = "document.querySelector('.pm-plot')"
LAST_TIME = f"Math.max(...{PLOT}.data.flatMap(trace => trace.x))"


def start_leaking(lab):
    lab.create("leak.ipynb", SET_UP, LEAKING_CELL)
    lab.command("notebook:run-all-cells")
    expect(lab.page.locator(".pm-verdict")).to_contain_text("per step in RAM")
    expect(lab.page.locator(".pm-suspects")).to_contain_text("Cell 2:5")
    expect(lab.page.locator(".pm-suspects")).to_contain_text("list of")


def let_it_end(lab):
    assert lab.is_busy()
    (lab.folder / "enough").touch()
    expect(lab.page.locator(".pm-foot").last).to_contain_text("report.html")
    wait_until(lambda: not lab.is_busy())


def drag_to_zoom(page):
    page.locator(".pm-plot").scroll_into_view_if_needed()
    box = page.locator(".pm-plot .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 80, steps=5)
    page.mouse.up()


def zoom(page):
    page.wait_for_function(f"{PLOT}.layout.xaxis.autorange === false")
    return page.evaluate(f"{PLOT}.layout.xaxis.range")


def expect_the_script_free_view(page):
    expect(page.locator(".pm-verdict")).to_contain_text("Leaking")
    expect(page.locator(".pm-suspects")).to_contain_text("kept.append(np.ones(2**14))")
    expect(page.locator(".pm-chart img")).to_be_visible()
    page.wait_for_function("document.querySelector('.pm-chart img').naturalWidth > 0")
    outputs = page.locator(".jp-Cell").last.locator(".jp-OutputArea")
    expect(outputs).not_to_contain_text("Loading widget")  # hidden or not; a widget's error would take its place
    shown = outputs.inner_text().lower()
    assert "error" not in shown.replace("error of sizing", "")
    assert "widget" not in shown


def test_the_live_view_updates_keeps_its_zoom_and_survives_reopening(lab):
    page = lab.page
    start_leaking(lab)
    expect(page.locator(".pm-plot")).to_be_visible()
    expect(page.locator(".pm-chart")).to_be_hidden()

    drag_to_zoom(page)
    zoomed = zoom(page)
    for _ in range(2):
        page.wait_for_function(f"before => {LAST_TIME} > before", arg=page.evaluate(LAST_TIME))
    assert zoom(page) == zoomed

    let_it_end(lab)
    assert zoom(page) == zoomed
    drag_to_zoom(page)
    page.wait_for_function(f"left => {PLOT}.layout.xaxis.range[0] > left", arg=zoomed[0])

    lab.save()
    lab.shut_down_kernel()
    saved = (lab.folder / "leak.ipynb").read_text()
    assert len(saved.encode()) < 200_000
    assert "<script" not in saved
    lab.open("leak.ipynb")
    expect_the_script_free_view(page)

    # Someone else's notebook is untrusted, and Jupyter sanitises its HTML.
    (lab.folder / "untrusted.ipynb").write_text(saved.replace("import os, time", "import time, os"))
    lab.open("untrusted.ipynb")
    assert not page.evaluate("window.jupyterapp.shell.currentWidget.content.model.cells.get(1).trusted")
    expect_the_script_free_view(page)


def test_the_image_updates_where_the_widget_cannot_load(page, tmp_path):
    with running_lab(page, tmp_path, disabled_extensions=["anywidget"]) as lab:
        start_leaking(lab)
        image = page.locator(".pm-chart img")
        expect(image).not_to_have_attribute("src", image.get_attribute("src"))
        let_it_end(lab)
        expect(page.locator(".pm-plot")).to_have_count(0)
        expect_the_script_free_view(page)


def test_a_notebook_that_stores_widget_state_stays_small():
    until_drawn = "while not os.path.exists('run/summary.json'): time.sleep(0.05)"
    cells = ["%load_ext paddlemem\nimport os, time", f"%%paddlemem -o run\n{until_drawn}"]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])).execute()
    assert "widgets" in notebook.metadata
    assert len(json.dumps(notebook)) < 200_000
