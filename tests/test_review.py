"""The page in Chromium, as a technician uses it, and the command that serves it."""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from threading import Event, Thread

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright
from reviewed import (
    AF_S,
    ECG,
    LONG_RUN,
    MARKUP,
    MISSING_S,
    RECORDING,
    SHORT_RUN,
    VF_S,
    planted,
    session_in,
    spans,
    with_reading,
)
from synthetic import make_ecg, write_wfdb
from twelve_lead import make_twelve

from heartread import Recording, analyze
from heartread.corrections.edits import StretchEdit
from heartread.leads import TWELVE
from heartread.report.wording import measurements
from heartread.review.server import make_app
from heartread.rhythm.episodes import CATEGORY_BY_KEY

TIMES = planted().reading.times.tolist()


class Technician:
    """Each action returns once the page has done all that follows from it."""

    def __init__(self, page, session):
        self.page, self.session = page, session

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false]", state="attached")

    def text(self, selector):
        return self.page.text_content(selector)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait()

    def click(self, selector, **options):
        """Without waiting for animation frames, which is most of what a click costs."""
        box = self.page.locator(selector).first.bounding_box()
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, **options)
        self.wait()

    def go_to(self, time):
        self.page.keyboard.press("g")
        self.page.keyboard.insert_text(str(time))
        self.press("Enter")

    def spot(self, seconds):
        """Of a time counted from the left edge of ten seconds of paper."""
        box = self.page.locator("#signal").bounding_box()
        return box["x"] + 70 + seconds / 10 * (box["width"] - 76), box["y"] + box["height"] / 2

    def click_at(self, seconds):
        self.page.mouse.click(*self.spot(seconds))
        self.wait()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()
        self.wait()

    def choose_stretch(self, start_s, end_s):
        self.go_to(start_s - 1)
        self.click_at(1)
        self.drag(self.spot(1), self.spot(2))
        self.go_to(end_s - 1)
        self.page.keyboard.down("Shift")
        self.click_at(1)
        self.page.keyboard.up("Shift")

    def spans(self, kind):
        return spans(self.session.analysis, kind)

    @property
    def labels(self):
        return "".join(self.session.reading.labels)

    @property
    def edits(self):
        return self.session.journal.edits


@pytest.fixture(scope="module")
def page():
    """One for all the tests, since a new one costs more than most of them."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        opened = browser.new_page(viewport={"width": 1400, "height": 850})
        opened.problems = problems = []
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("console", lambda line: "Security" in line.text and problems.append(line.text))
        opened.on("request", lambda r: "//127.0.0.1:" in r.url or problems.append(r.url))
        yield opened


@pytest.fixture
def open_review(page, tmp_path):
    def start(analysis=None):
        session, listener = session_in(tmp_path, analysis), socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = tmp_path.name
        config = uvicorn.Config(
            make_app(session, token), ws="none", log_level="error", lifespan="off"
        )
        server = uvicorn.Server(config)
        (thread := Thread(target=server.run, args=[[listener]])).start()
        stack.callback(thread.join)
        stack.callback(vars(server).update, should_exit=True, force_exit=True)
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        (technician := Technician(page, session)).wait()
        return technician

    page.problems.clear()
    with ExitStack() as stack:
        yield start
    assert not page.problems


@pytest.fixture
def me(open_review):
    return open_review()


def test_keys_land_on_the_beats_they_were_pressed_for_however_slow_saving_is(me):
    released, label_beat = Event(), me.session.label_beat
    me.session.label_beat = lambda *edit: released.wait(30) and label_beat(*edit)
    for time in TIMES[:4]:
        me.page.mouse.click(*me.spot(time))
        me.page.keyboard.press("f")
    me.page.mouse.click(*me.spot(TIMES[7]))
    expect(me.page.locator("#chosen")).to_contain_text(f"09:30:0{int(TIMES[7])}")
    me.page.keyboard.press("ArrowRight")
    me.page.keyboard.press("p")
    me.page.mouse.click(*me.spot(TIMES[9]))
    released.set()
    me.wait()
    assert me.labels[:11] == "FFFFNVNNQNS"


def test_not_af_leaves_unreadable_marks_vf_and_missing_signal_and_brings_s_back(me):
    me.session.label_beat(TIMES[20], "A")
    me.session.mark(StretchEdit(mark="unreadable", start_s=44, end_s=48))
    me.choose_stretch(5, 170)
    me.press("a")
    assert "S" not in me.labels[10:-15]
    me.press("Shift+A")
    assert me.text("#status").endswith("from 09:30:05 marked Not AF.")
    assert (me.spans("af"), me.spans("pause"), me.spans("vf")) == ([], [], [VF_S])
    assert me.spans("unreadable") == [(44, 48), MISSING_S]
    assert me.labels[10] + me.labels[20] == "SS"

    me.press("Shift+U")
    assert (me.spans("unreadable"), me.spans("vf"), me.spans("pause")) == ([MISSING_S], [VF_S], [])
    me.press("Shift+W")
    assert (me.spans("unreadable"), me.spans("vf"), me.spans("pause")) == (
        [VF_S, MISSING_S],
        [],
        [],
    )


def test_a_double_click_opens_a_family_and_relabelling_it_revives_no_beat(me):
    me.click("#split")
    for row in range(2):
        me.click(f"#families button >> nth={row}", click_count=2)
    assert not me.edits
    me.click("#families button.V")
    me.press("x")
    n_beats, n_ventricular = len(me.labels), me.labels.count("V")
    me.click("#family-actions button.F", click_count=2)
    assert (len(me.edits), len(me.labels)) == (2, n_beats)
    assert 0 < me.labels.count("F") == n_ventricular - me.labels.count("V")
    me.drag(me.spot(4), me.spot(7))
    me.press("Shift+V")
    assert (len(me.edits), me.text("#status")) == (2, "Open a family first.")


def test_keys_save_nothing_on_af_out_of_sight_or_while_typing(me):
    me.page.select_option("#target", "atrial_fibrillation")
    me.press("j", "n")
    assert "Click a beat" in me.text("#status")

    me.drag(me.spot(4), me.spot(7))
    me.press("End", "u")
    assert "out of sight" in me.text("#status")
    assert me.page.is_disabled("#stretch-actions button.unreadable")
    me.click_at(TIMES[-3] - 170)
    me.press("Home", "v")

    me.click_at(TIMES[2])
    me.page.focus("#target")
    me.page.keyboard.type("ventricular")
    me.press("Escape")
    assert me.page.input_value("#target") != "atrial_fibrillation"
    me.go_to("never")
    me.press("s", "Escape")
    assert me.text("#status") == "Type a time from 09:30:00 to 09:33:00."
    assert not me.edits


def test_undo_and_redo_say_what_and_go_there_in_the_words_of_the_buttons(me):
    me.click_at(TIMES[2])
    me.click("#beat-actions button[title='supraventricular premature']")
    said = "1 beat at 09:30:02 labelled S (supraventricular premature)."
    assert me.text("#status") == f"Saved: {said}"
    me.press("End", "z")
    assert (me.text("#status"), me.labels[2]) == (f"Undone: {said}", "N")
    assert me.text("#chosen").startswith("Beat N (normal) at 09:30:02")
    me.press("End", "y")
    assert (me.text("#status"), me.labels[2]) == (f"Redone: {said}", "S")
    me.press("ArrowLeft", "l", "ArrowLeft", "o")
    assert me.page.locator("#plot .beat").all_text_contents()[:4] == ["O✓", "L✓", "S✓", "N"]

    me.click_at((TIMES[7] + TIMES[8]) / 2)
    assert me.text("#chosen").startswith("No beat")
    me.press("e")
    assert me.labels[7:10] == "NVN" and len(me.labels) == len(TIMES) + 1


def test_findings_kinds_extremes_and_times_take_one_action_and_a_reload_keeps_the_place(me):
    run = CATEGORY_BY_KEY["ventricular_run"]
    me.click("#findings .ventricular_run")
    assert me.text("#chosen").startswith(f"{run.name}, {len(LONG_RUN)} beats")
    ink = "e => getComputedStyle(e).getPropertyValue('--ink')"
    assert me.page.eval_on_selector("#plot .episode.ventricular_run", ink) == run.colour
    me.press("j")
    assert (me.text("#status"), f"{len(SHORT_RUN)} beats" in me.text("#chosen")) == ("2 of 2", True)
    me.page.select_option("#order", "slowest")
    me.wait()
    rates = [e.rate_bpm for e in planted().episodes if e.kind == "ventricular_run"]
    assert f"at {min(rates):.0f} a minute" in me.text("#chosen")

    summary = planted().summary
    me.click("#fastest")
    assert me.text("#chosen").startswith(f"Highest rate, {summary.max_heart_rate_bpm:.0f} a")
    me.click("#slowest")
    assert me.text("#chosen").startswith(f"Lowest rate, {summary.min_heart_rate_bpm:.0f} a")
    me.click("#longest")
    longest_ms = f"{planted().beats['rr_ms'].max():.0f}"
    assert longest_ms in me.page.locator("#plot text").all_text_contents()
    me.press("d")
    assert me.text("#chosen").endswith("50% sure")
    assert "The classifier gives" in me.text("#reasons")
    assert me.page.locator("#attended button").count() == 8

    me.go_to("9:32")
    me.click_at(next(time for time in TIMES if time > 123) - 120)
    me.press("-")
    before = [me.page.input_value(field) for field in ("#time", "#width")], me.text("#chosen")
    assert before[0][1] == "30" and "09:32:0" in before[1]
    me.page.reload()
    me.wait()
    assert before == ([me.page.input_value(f) for f in ("#time", "#width")], me.text("#chosen"))
    assert MARKUP in me.text("#plot") and me.page.locator("main a").count() == 0


def test_a_whole_episode_is_moved_and_rejected(me):
    me.click("#findings .atrial_fibrillation")
    me.press("]")
    me.go_to(95)
    me.click_at(5)
    assert me.spans("af") == [(AF_S[0], pytest.approx(100, abs=1))]
    me.press(",")
    box = me.page.locator(".grip").bounding_box()
    x, y = box["x"] + 5, box["y"] + 5
    me.drag((x, y), (x - (me.spot(3)[0] - me.spot(0)[0]), y))
    assert me.spans("af") == [pytest.approx((57, 100), abs=1)]
    me.press("x")
    assert (me.spans("af"), len(me.edits)) == ([], 3)
    assert "Atrial fibrillation or flutternone found" in me.text("#findings")
    me.press("End", "z")
    assert me.text("#chosen").startswith("Atrial fibrillation, ")

    me.click("#findings .ventricular_run")
    me.press("x", "j")
    me.press("Escape")
    me.click("#plot .episode.ventricular_run rect")
    me.press("s")
    assert [me.labels[run.start : run.stop] for run in (LONG_RUN, SHORT_RUN)] == ["NNNN", "SSS"]


def test_finishing_writes_results_marked_as_reviewed_without_a_correction(me, tmp_path):
    assert me.page.is_hidden("#reviewed")
    me.click("#finish")
    assert "a.html" in me.text("#status") and me.page.is_visible("#reviewed")
    results = json.loads((tmp_path / "a.json").read_text())
    assert (results["reviewed"], results["n_corrections"]) == (True, 0)
    assert results["summary"]["hrv"] == planted().to_dict()["summary"]["hrv"]
    assert "Reviewed" in (tmp_path / "a.html").read_text("utf-8")
    assert analyze(RECORDING, corrections=me.session.journal.path).reviewed
    me.click_at(TIMES[1])
    me.press("v")
    assert me.page.is_hidden("#reviewed")


def test_a_twelve_lead_ecg_is_a_sheet_with_its_conclusion_calipers_and_waves(open_review):
    ecg = make_twelve(t_height=-1)
    analysis = analyze(Recording(ecg.samples, ecg.fs, TWELVE))
    analysis = with_reading(analysis, replace(analysis.reading, p_waves=ecg.times - 0.155))
    me, resting = open_review(analysis), analysis.resting
    assert sorted(me.page.locator("#plot .lead").all_text_contents()) == sorted([*TWELVE, "II"])
    assert me.text("#conclusion h2") == resting.conclusion.headline != "Normal ECG"
    said = [finding.text for finding in resting.conclusion.findings]
    assert me.page.locator("#conclusion .finding").all_text_contents() == said
    assert all(what + value in me.text("dl") for what, value in measurements(resting.measurements))

    marks = [label.bounding_box() for label in me.page.locator("#plot .beat").all()[2:4]]
    (x0, y), (x1, _) = ((box["x"] + box["width"] / 2, box["y"] + 150) for box in marks)
    one_mv = 10 * (x1 - x0) / (25 * (ecg.times[3] - ecg.times[2]))
    me.press("c")
    me.drag((x0, y), (x1, y - one_mv))
    ms, _, mv = map(float, re.findall(r"[\d.]+", me.text("#measured")))
    assert ms == pytest.approx(1000 * (ecg.times[3] - ecg.times[2]), abs=15)
    assert mv == pytest.approx(1, abs=0.04)

    assert me.page.locator(".wave, .p-wave").count() == 0
    me.press("c", "b")
    assert me.page.locator(".p-wave").count() == len(analysis.p_waves) > 0
    assert me.page.locator(".wave-QRS").count() == analysis.waves["qrs_ms"].count() > 0
    me.page.mouse.click(x0, y)
    me.press("v")
    assert me.labels[:4] == "NNVN"


def test_the_command_needs_its_token_serves_nothing_else_and_outlives_a_kill(tmp_path):
    header, out = write_wfdb(tmp_path, "a", make_ecg(20)), tmp_path / "out"
    command = [sys.executable, "-m", "heartread", "review", header, "--no-browser", "--out", out]
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        client = stack.enter_context(httpx.Client(trust_env=False, timeout=60))
        root, token = server.stdout.readline().strip().split("/?token=")
        assert root.startswith("http://127.0.0.1:")

        def status(path, token=token, method="GET", **options):
            return client.request(method, f"{root}/{path.format(token)}", **options).status_code

        for path in ("?token={}", "state?token={}", "static/{}/app.js", "report?token={}"):
            assert (status(path), status(path, ""), status(path, "é" + token)) == (200, 403, 403)
        assert status("undo?token={}", "wrong", "POST") == 403
        assert status("state?token={}", headers={"Host": "elsewhere.example"}) == 403
        for path in ("a.dat", "docs", "openapi.json", "%2e%2e/a.hea", "static/x/none.js"):
            assert status(path + "?token={}") == 404
        assert status("signal?start=0&width=1e9&lead=0&token={}") == 422
        assert status("signal?start=0&width=10&lead=2&token={}") == 409
        assert status("template?family=-1&lead=0&token={}") == 409
        assert status("beat?token={}", method="POST", json={"time": 1, "symbol": "?"}) == 422
        assert status("beat?token={}", method="POST", content=b" " * 20_000) == 413
        assert not out.exists()
        assert status("beat?token={}", method="POST", json={"time": 0.6, "symbol": "F"}) == 200
    assert '"symbol":"F"' in (out / "a.corrections.jsonl").read_text()


def test_the_address_that_the_browser_is_given_works_once(tmp_path):
    app = make_app(session_in(tmp_path), "token", "ticket")
    client = TestClient(app, base_url="http://127.0.0.1")
    assert [client.get("/?token=ticket").status_code for _ in range(2)] == [200, 403]


def test_an_unreadable_recording_can_be_reviewed(open_review):
    me = open_review(analyze(Recording(0 * ECG.samples[:5000], 250)))
    me.click_at(1)
    me.press("n")
    assert "readable signal" in me.text("#status")
    me.drag(me.spot(0.5), me.spot(9))
    me.press("Shift+U")
    assert (me.spans("unreadable"), me.spans("pause")) == ([(0, 20)], [])
    for seconds in (1, 2):
        me.click_at(seconds)
        me.press("n")
    me.drag(me.spot(2.2), me.spot(7))
    me.press("q")
    assert (me.labels, me.spans("pause")) == ("NN", [(2, 7)])
    for button, said in (("#export", "Exported"), ("#finish", "Finished")):
        me.click(button)
        assert me.text("#status").startswith(said)
