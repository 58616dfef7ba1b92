"""The HTML page of a real run with 200 layers, in real Chromium."""

import os
import shutil
import subprocess
import sys

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")

NAME = "<img src=x onerror=document.title=1>$x$"
PROGRAM = f"""\
import tensorflow as tf

names = [f"block_{{depth}}/scale" for depth in range(199)] + [{NAME!r} + "/scale"]
weights = [tf.Variable([1.0], name=name) for name in names]
idle = tf.Variable(0.0, name="idle/scale")
for step in range(6):
    with tf.GradientTape() as tape:
        h = tf.constant([1.0 + step])
        for depth, weight in enumerate(weights[1:]):
            h = h * weight * 0.97
            if depth == 50:
                h = tf.sqrt(h * (5 - step)) + 1  # </pre><script>document.title = 2</script>
        loss = h + 0 * weights[0]
    tape.gradient(loss, [idle, *weights])
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "main.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "tapefix", "run", "--output-format", "html", "-o", "out.html", "main.py"]
    assert subprocess.run(command, cwd=folder, capture_output=True).returncode == 1
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    headless = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1100,900"]
    for flag in [*headless, *quiet, *as_root]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        driver.get((folder / "out.html").as_uri())
        yield driver


def each(browser, selector, expression):
    script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
    return browser.execute_script(script, selector)


def test_it_loads_nothing_and_the_programs_words_stay_text(browser):
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.title == "Gradients of main.py"
    assert not each(browser, "script, img, link, iframe", "e.tagName")
    assert each(browser, "tr.layer th", "e.innerText")[0] == NAME
    assert "</pre><script>document.title = 2</script>" in "".join(each(browser, "article pre", "e.innerText"))
    assert "tf.sqrt(h * (5 - step))" in each(browser, "article mark", "e.innerText")


def test_the_break_lies_between_the_layers_that_learn_and_those_that_do_not(browser):
    rows = each(browser, "tbody tr", "e.className")
    assert rows[1:] == ["layer fine"] * 148 + ["break"] + ["layer not_finite"] * 51 + [
        "layer zero",
        "break",
        "layer none",
    ]
    links = each(browser, "tr.break a", "document.querySelector(e.hash).innerText")
    assert "at step 6" in links[0] and "idle/scale" in links[1]
    assert sorted(each(browser, "article a", "document.querySelector(e.hash).className")) == ["break"] * 2


def test_every_layer_has_a_readable_row_with_a_plot_that_marks_what_has_no_logarithm(browser):
    heights = each(browser, "tr.layer", "e.getBoundingClientRect().height")
    assert len(heights) == 201 and 20 < min(heights) <= max(heights) < 60
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    marks = "[...e.querySelectorAll('use')].filter(u => u.getBBox().width).map(u => u.style.stroke).pop()"
    assert each(browser, "tr.layer svg", marks)[-3:] == ["var(--nan)", "var(--zero)", "var(--none)"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_and_lines_stand_out_in_light_and_dark(browser, scheme):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def luminances(selector, name):
        colors = set(each(browser, selector, f"getComputedStyle(e).{name}"))
        channels = ([int(part) / 255 for part in color[4:-1].split(",")] for color in colors)
        return [0.2126 * r**2.2 + 0.7152 * g**2.2 + 0.0722 * b**2.2 + 0.05 for r, g, b in channels]

    [paper] = luminances(".tapefix", "backgroundColor")
    assert (paper < 0.1) == (scheme == "dark")
    inks = [*luminances("h3, dt, .state, code", "color"), *luminances("svg text", "fill")]
    inks += luminances("tr.layer use", "stroke")
    assert min(max(ink / paper, paper / ink) for ink in inks) > 4.5
