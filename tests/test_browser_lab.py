"""In a real browser: the book in JupyterLab, the live explorer, and the HTML report."""

import base64
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bayesnb as bn
from bayesnb.api.app.cli import main
from bayesnb.api.networks.explorer import ExplorerView, explorer_html

pytestmark = pytest.mark.xdist_group("lab")
expect.set_options(timeout=60_000)


def state(page, node, label):
    """The button of one state in the first explorer on the page."""
    box = page.locator(".bayesnb-panel").first.locator(
        f".node:has(.name:text-is({json.dumps(node)}))"
    )
    return box.locator(f".state:has(.label:text-is({json.dumps(label)}))")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address of the JupyterLab that `bayesnb book` starts, with a place for a page's path."""
    home = tmp_path_factory.mktemp("lab")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "allow_root": True},
        "LabApp": {
            "open_browser": False,
            "news_url": None,
            "extension_manager": "readonly",
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        },
    }
    (home / "jupyter_server_config.json").write_text(json.dumps(settings))
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"], str(home))
    code = f"from bayesnb.api.app.cli import main; main(['book', {str(home / 'book')!r}])"
    with subprocess.Popen(
        [sys.executable, "-c", code], env=os.environ | folders, start_new_session=True
    ) as process:
        try:
            deadline = time.monotonic() + 90
            while not list(home.glob("jpserver-file-to-run-*.html")):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            assert "index.ipynb" in next(home.glob("jpserver-file-to-run-*.html")).read_text()
            server = json.loads(next(home.glob("jpserver-*.json")).read_text())
            yield f"{server['url']}lab/tree/{{}}?reset&token={server['token']}"
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def run_all(page, address):
    page.set_viewport_size({"width": 1280, "height": 9000})
    page.goto(address)
    expect(page.get_by_text("(ipykernel) | Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()


def test_a_slider_moves_its_figure_in_jupyterlab(page, lab):
    run_all(page, lab.format("1_paradigm/01_bayes_theorem.ipynb"))
    image = page.locator(".widget-vbox img").first
    expect(image).to_be_attached()
    image.scroll_into_view_if_needed()
    before, address = image.screenshot(), image.get_attribute("src")
    page.locator(".noUi-handle").first.press("ArrowRight")
    expect(image).not_to_have_attribute("src", address)
    assert image.screenshot() != before


def test_the_live_explorer_gives_table_2(page, lab):
    run_all(page, lab.format("api/networks/explorer.ipynb"))
    labour = state(page, "Vote", "Labour")
    expect(labour).to_contain_text("34.1%")
    state(page, "Sex", "male").click()
    state(page, "Class", "low").click()
    expect(labour).to_contain_text("48.9%")
    state(page, "Sex", "male").click()
    state(page, "Class", "low").click()
    expect(labour).to_contain_text("34.1%")

    penguins = page.locator(".bayesnb-panel").nth(1)
    penguins.get_by_label("body_mass_g").fill("5200")
    penguins.get_by_label("body_mass_g").press("Enter")
    arcs = [("species", "body_mass_g"), ("sex", "body_mass_g"), ("species", "bill_length_mm")]
    birds = bn.fit(arcs, bn.datasets.load("penguins"))
    gentoo = birds.query("species", {"sex": "female", "body_mass_g": 5200})["Gentoo"]
    expect(penguins.locator(".state", has_text="Gentoo")).to_contain_text(f"{gentoo:.1%}")


def test_the_report_stands_alone_and_keeps_names_as_text(page, tmp_path):
    names = {"Vote": "<b>", "Sex": "$x$", "Class": "=1+1"}
    rows = bn.datasets.load("election").astype(str).rename(columns=names)
    rows = rows.replace({"low": "</script><img src=x>"})
    rows.to_csv(tmp_path / "odd.csv", index=False)
    report = tmp_path / "report.html"
    assert (
        main(["learn", str(tmp_path / "odd.csv"), "--precision", "12", "--report", str(report)])
        == 0
    )
    page.goto(report.as_uri())
    assert page.locator("b").count() == 0 and page.locator("img").count() == 1
    state(page, "=1+1", "</script><img src=x>").click()
    expected = bn.learn(rows, precision=12).query("<b>", {"=1+1": "</script><img src=x>"})
    expect(state(page, "<b>", "Labour")).to_contain_text(f"{expected['Labour']:.1%}")
    assert " to " in state(page, "<b>", "Labour").get_attribute("title")


class Kernel:
    """The real widget in a bare page. Its questions wait until the test lets Python answer them."""

    def __init__(self, page, net, folder):
        self.page, self.widget = page, net.explore()
        self.widget.send = lambda view: page.evaluate("view => receive(view)", view)
        traits = {name: getattr(self.widget, name) for name in ("markup", "view", "intervals")}
        (folder / "widget.html").write_text("<!doctype html><meta charset=utf-8><div></div>")
        page.goto((folder / "widget.html").as_uri())
        page.evaluate(
            """async ([source, traits]) => {
              const address = URL.createObjectURL(new Blob([source], {type: "text/javascript"}));
              window.questions = [];
              const model = {
                get: name => traits[name],
                send: question => questions.push(structuredClone(question)),
                on: (_, handler) => window.receive = handler,
              };
              (await import(address)).default.render({model, el: document.querySelector("div")});
            }""",
            [self.widget._esm, traits],
        )

    def answer(self, most=10):
        """Answer the waiting questions, and any that the answers bring on."""
        while most and (question := self.page.evaluate("questions.shift()")):
            self.widget._handle_custom_msg(question, [])
            most -= 1


@pytest.fixture(scope="module")
def birds():
    arcs = [("species", "island"), ("species", "body_mass_g"), ("sex", "body_mass_g")]
    arcs += [("species", "bill_length_mm"), ("species", "bill_depth_mm")]
    return bn.fit(arcs, bn.datasets.load("penguins").dropna())


def percentage(page, node, label):
    return float(state(page, node, label).locator(".value").inner_text().rstrip("%"))


@pytest.mark.parametrize("width", [1280, 390])
def test_late_replies_never_overwrite_newer_evidence(page, birds, tmp_path, width):
    page.set_viewport_size({"width": width, "height": 800})
    kernel = Kernel(page, birds, tmp_path)
    length, depth = page.get_by_label("bill_length_mm"), page.get_by_label("bill_depth_mm")
    length.click()
    page.keyboard.type("44")
    page.keyboard.press("Tab")
    expect(page.locator(".activity")).to_have_text("Working…")
    depth.click()
    page.keyboard.type("19.")
    kernel.answer()  # in the middle of a number
    page.keyboard.type("75")
    page.keyboard.press("Enter")
    state(page, "sex", "male").click()
    kernel.answer(1)  # a reply that knows nothing of the click
    state(page, "island", "Dream").click()
    kernel.answer()
    given = {"bill_length_mm": 44, "bill_depth_mm": 19.75, "sex": "male", "island": "Dream"}
    assert set(page.locator(".chip").all_inner_texts()) == {
        f"{k} = {v} ×" for k, v in given.items()
    }
    expected = 100 * birds.query("species", given)["Adelie"]
    assert percentage(page, "species", "Adelie") == pytest.approx(expected, abs=1)
    assert " to " in state(page, "species", "Adelie").get_attribute("title")
    assert re.fullmatch(r"mean \d{4}, sd \d{3}", page.locator(".note", has_text="sd").inner_text())
    expect(page.locator(".activity")).to_be_empty()

    page.get_by_role("button", name="Clear all").click()
    expect(length).to_have_value("")
    length.click()
    page.keyboard.type("44")  # the value that was cleared
    page.keyboard.press("Tab")
    expect(page.locator(".chip")).to_have_text(["bill_length_mm = 44 ×"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_impossible_evidence_and_a_silent_kernel_are_marked(page, birds, tmp_path):
    page.clock.install()
    kernel = Kernel(page, birds.do({"species": "Gentoo"}), tmp_path)
    state(page, "species", "Adelie").click()
    kernel.answer()
    expect(page.locator(".refused .name")).to_have_text("species")
    expect(page.locator(".alert")).to_be_in_viewport()
    page.locator(".chip").click()
    page.clock.fast_forward(6000)
    expect(page.locator(".activity")).to_contain_text("disconnected")
    state(page, "sex", "male").click()
    kernel.answer()
    expect(page.locator(".alert")).to_be_hidden()
    assert percentage(page, "sex", "male") == 100


@pytest.mark.parametrize("width", [1280, 390])
def test_seventy_nodes_fit_and_each_can_be_found_and_observed(page, tmp_path, width):
    net = bn.random_network(70, seed=1)
    (tmp_path / "wide.html").write_text(explorer_html(ExplorerView(net)), encoding="utf-8-sig")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "wide.html").as_uri())
    expect(page.locator(".board")).to_be_in_viewport(ratio=0.99)
    given = {name: net.states(name)[0] for name in net.dag.nodes[-2:]}
    for name, label in given.items():
        page.get_by_label("Find a node").click(click_count=3)
        page.keyboard.type(str(name))
        expect(page.locator(".found .name")).to_have_text(str(name))
        expect(page.locator(".found")).to_be_in_viewport(ratio=0.99)
        state(page, str(name), str(label)).click()
    error = float(re.search(r"up to ([\d.]+) points", page.locator(".status").inner_text())[1])
    for name, belief in list(net.marginals(given).items())[-8:]:
        shown = percentage(page, str(name), str(belief.index[0]))
        assert shown == pytest.approx(100 * belief.iloc[0], abs=4 * error)
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".board")).to_be_in_viewport(ratio=0.99)
    page.locator(".node").first.click()
    expect(page.locator(".far")).to_have_count(0)
    expect(page.locator(".chip")).to_have_count(2)


def test_a_report_of_measurements_combines_evidence_and_draws_what_it_lists(page, tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    rows = pd.DataFrame({"広さ": a, "築年": b, "価格": 365_800 + 9000 * (a - b + noise)})
    rows["税"] = np.exp(a + np.random.default_rng(1).normal(size=400) / 2)
    rows.to_csv(tmp_path / "homes.csv", index=False)
    report, model = tmp_path / "report.html", tmp_path / "homes.json"
    assert (
        main(["learn", str(tmp_path / "homes.csv"), "--report", str(report), "-o", str(model)]) == 0
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report.as_uri())
    net, given = bn.load(model), {"広さ": 1, "築年": -0.5}
    for name, value in given.items():
        page.get_by_label(name, exact=True).click()
        page.keyboard.type(f"{value}\n")
    expect(page.locator(".status")).to_contain_text("standard error")
    note = page.locator(".node:has(.name:text-is('価格')) .note").first.inner_text()
    mean, exact = float(note.split()[1].replace(",", "")), net.query("価格", given)
    assert abs(mean - exact.mean()) < 0.2 * exact.std()
    assert re.match(r"mean 3\d\d,\d{3}, ", note) and "e+0" not in page.locator("body").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    drawing = base64.b64decode(page.locator("img").get_attribute("src").split(",")[1]).decode()
    undirected = page.locator("table").nth(1).locator("th", has_text="--").count()
    assert ">価格<" in drawing and drawing.count("stroke-dasharray") == undirected > 0
