"""The dashboard in a real browser, served by a real controller."""

import time
from contextlib import closing

import pytest

from harness import wait_until
from harness.books import Books
from harness.browser import CHROMIUM, Browser
from harness.crowd import Rigs
from harness.grin_pools import GrinNode, Refusal
from harness.mock_agent import DEVICE, read_token

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
HOSTILE = "<img src=x onerror=alert(1)>&amp;\"'=1+1#?%"
TOKEN = "0123456789abcdef0123"
DAY = 86400000
# The page asks again whenever it comes back into view.
REFRESH = "document.dispatchEvent(new Event('visibilitychange'))"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("chromium"))) as started:
        yield started


@pytest.fixture
def page(chromium):
    """A script that throws, breaks the content policy or asks another server fails the test."""
    chromium.events.clear()
    yield chromium
    chromium.call("Page.navigate", url="about:blank")
    assert chromium.seen("Runtime.exceptionThrown") == []
    assert [each for each in chromium.seen("Log.entryAdded") if each["entry"]["source"] != "network"
            and each["entry"]["level"] in ("warning", "error")] == []
    asked = [each["request"]["url"] for each in chromium.seen("Network.requestWillBeSent")]
    assert len({url.split("/")[2] for url in asked}) == 1
    assert not any(TOKEN in url for url in asked)


def address(controller):
    return f"http://127.0.0.1:{controller.http_port}/"


def soon(page, selector, text):
    """As wait_for(), but without waiting for the page's timer."""
    __tracebackhide__ = True
    wait_until(lambda: page.evaluate(REFRESH) and any(text in it for it in page.texts(selector)),
               f"{text!r} in {selector}")


def test_it_follows_the_farm_with_the_problems_first(page, farm, pools, mock_agents, wire):
    controller = farm.controller(pools(), pools(started=False).config("spare"))
    rigs = {name: mock_agents(controller, name) for name in ("rig10", "rig2", "rig3", "rig4")}
    for rig in rigs.values():
        rig.next_lease()
        rig.rate = 2.5
        rig.claim(controller, 1)
    page.open(address(controller))
    page.wait_for("#figures", "10 graphs/s claimed")
    assert page.texts(".tile b") == ["rig2", "rig3", "rig4", "rig10"]
    assert page.texts("#pools td.mark") == ["active", "down"]
    assert page.texts("#problems b") == ["Pool spare is down:"]

    rigs["rig10"].state = wire.FAILED
    rigs["rig10"].claim(controller, 2, reason="its worker crashed")
    rigs["rig4"].claim(controller, 100 * 42)
    page.wait_for("#problems", f"1 GPU failed: rig10 {DEVICE} \u2014 its worker crashed")
    soon(page, "#problems", f"1 GPU slow: rig4 {DEVICE}")
    assert page.texts(".tile") == ["rig10failed", "rig4slow", "rig2", "rig3"]
    assert page.texts("#legend span") == ["1 failed", "1 slow", "2 mining"]
    page.type("#filter", "SLOW")
    assert page.texts(".tile b") == ["rig4"]

    page.click(".tile")
    page.wait_for("#rig-detail", "Claimed2.5 graphs/sProved0 graphs/s95% interval0 to ")
    assert page.texts("#rig-name") == ["rig4"]
    assert "30% loss shows in3 h" in page.texts("#rig-detail dl div")
    page.click("#rig button")
    wait_until(lambda: page.evaluate("location.hash") == "", "the rig to close")

    controller.ctl("pause", "--rig", "rig10", "--now", "--reason", "<b>a new fan")
    soon(page, "#problems", f"paused: rig10 {DEVICE} \u2014 paused with its rig: <b>a new fan")
    assert page.texts("#legend span") == ["1 slow", "1 paused", "2 mining"]

    controller.stop()
    soon(page, "#link", "No answer since")
    controller.start()
    soon(page, "#problems", "4 rigs offline")
    assert page.texts("#link") == ["Live"]


def test_a_gpu_with_a_condition_still_counts_as_mining(page, farm, mock_agents):
    """The conditions take days or a cheat to arise, so they are put into a real status."""
    controller = farm.controller(PRACTICE)
    for name in ("a", "b", "c"):
        mock_agents(controller, name)
    wait_until(lambda: controller.device_states() == {"mining"}, "their reports")
    page.open(address(controller))
    page.wait_for("#legend", "3 mining")
    page.evaluate("""const parse = Response.prototype.json;
        Response.prototype.json = async function () {
            const reply = await parse.call(this);
            if (reply.rigs) {
                reply.rigs[0].devices[0].conditions = ["below_model"];
                reply.rigs[1].devices[0].conditions = ["dodges_fee"];
                reply.rigs[2].withholds = true;
            }
            return reply;
        }""")
    soon(page, "#legend", "1 dodging1 behind1 mining")
    assert "GPUs mining3 of 32 in trouble" in page.texts("#figures div")
    assert page.texts("#problems a") == [f"b {DEVICE}", f"a {DEVICE}", "c"]
    assert page.texts("#problems b")[-1] == "1 rig withholding shares:"


def test_many_pools_that_are_down_bury_no_other_problem(page, farm, pools, mock_agents, wire):
    absent = pools(started=False)
    controller = farm.controller(*(absent.config(f"p{number}") for number in range(8)))
    rig = mock_agents(controller)
    rig.state = wire.SET_ASIDE
    rig.beat()
    page.open(address(controller))
    soon(page, ".tile", "mockset aside")
    assert page.texts("#problems b")[4:] == [
        "Pool p4 is down:", "3 more pools without work:", "1 GPU set aside:"]


def test_a_pool_whose_job_is_left_alone_says_why(page, farm, pools, mock_agents):
    pool = pools()
    controller = farm.controller(pool)
    mock_agents(controller).next_lease()
    template = pool.template
    pool.template = lambda miner, job: {**template(miner, job), "xn": "00"}
    pool.refresh(pool.jobs[-1].header)
    page.open(address(controller))
    soon(page, "#problems", "Pool main: the pool changed the length of its nonce prefix")


def test_the_charts_show_the_ledger(page, programs, farm):
    controller = farm.controller(PRACTICE, started=False)
    books = Books(programs, controller.state_dir, 6)
    ahead = (int(time.time() * 1000) - 1769904000000) // DAY * DAY - 10 * DAY
    books.alter(f"UPDATE totals SET time = time + {ahead};"
                f"UPDATE gpu_time SET time = time + {ahead};"
                f"UPDATE stints SET first = first + {ahead}, last = last + {ahead},"
                f" retires = last + {ahead}")
    controller.start()
    page.open(address(controller))
    page.wait_for("#losses", "No GPU time")
    page.wait_for("#charts", "Nothing was mined")
    page.evaluate("range.value = 'month'; range.dispatchEvent(new Event('change'))")
    soon(page, "#charts figcaption", "cuckatoo15")
    soon(page, "#losses", "Accepted")
    (row,) = books.losses()
    shares = sorted(f"{100 * int(ms) / int(row['total_ms']):.1f}%" for name, ms in row.items()
                    if name != "total_ms" and int(ms) > 100000)
    shown = page.texts("#losses td:last-child")
    assert len(shares) > 5 and [each for each in shares if each not in shown] == []
    assert len(page.texts("#losses .bar i")) == len(shown) - 1
    page.evaluate("location.hash = 'rig=rig2'")
    page.wait_for("#rig-losses", "At another controller8 min50.0%")


@pytest.mark.parametrize("width, scheme, background", [
    (1280, "light", "rgb(243, 244, 246)"), (360, "dark", "rgb(14, 17, 22)")])
def test_hostile_text_stays_text_and_fits_the_screen(
        page, farm, pools, mock_agents, wire, width, scheme, background):
    controller = farm.controller(pools().config(HOSTILE))
    rig = mock_agents(controller, HOSTILE, joined=False)
    rig.state, rig.claims = wire.FAILED, {"reason": HOSTILE + "W" * 900, "plan": HOSTILE}
    rig.hello(agent_version=HOSTILE, devices=[{"id": DEVICE, "model": HOSTILE, "driver": HOSTILE}])
    wait_until(lambda: controller.device_states() == {"failed"}, "the GPU's report")
    page.open(address(controller), width, 700, scheme)
    page.wait_for("#problems", f"{HOSTILE} {DEVICE} \u2014 {HOSTILE}W")
    assert page.texts(".tile b") == page.texts("#pools b") == [HOSTILE]
    page.click(".tile")
    page.wait_for("#rig-detail", f"{HOSTILE}, 0.0 GiB, {HOSTILE}, {HOSTILE}")
    assert page.texts("#rig-name") == [HOSTILE] and page.texts("main img, dialog img") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("rig.scrollWidth <= rig.clientWidth")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == background


def test_an_owner_and_a_pools_message_stay_text(page, farm, pools, mock_agents, tmp_path):
    script = "<script>throw 1</script>"

    class RudePool(GrinNode):
        def on_login(self, miner, params):
            raise Refusal(-32500, f"{script}{HOSTILE}\n\x1b[2J")

    controller = farm.controller(pools(RudePool))
    (tmp_path / "token").write_text(controller.ctl("token", "create", "--owner", script))
    rig = mock_agents(controller, joined=False)
    _, rig.ticket = read_token(tmp_path / "token")
    rig.join()
    page.open(address(controller))
    soon(page, "#problems", rf"{script}{HOSTILE}\x0a\x1b[2J")
    page.click(".tile")
    page.wait_for("#rig-detail", script)
    assert page.texts("main img, main script, dialog script") == []


def test_with_a_token_it_asks_once_and_shows_nothing_before(page, farm):
    controller = farm.controller(PRACTICE, http_token=TOKEN)
    page.open(address(controller))
    page.wait_for("#login")
    assert page.evaluate("document.querySelector('#login [autocomplete=username]').value")
    for token, selector, text in (("wr\u00f6ng\u20ac", "#refusal", "refused"),
                                  (TOKEN, "#pools", "practice")):
        assert page.texts("#farm") == []
        page.type("#token", token)
        page.click("#login button")
        page.wait_for(selector, text)
    page.wait_for("#losses", "No GPU time")
    page.open(address(controller))
    page.wait_for("#pools", "practice")
    assert page.texts("#login") == []


def test_among_10000_gpus_a_change_touches_one_tile(page, farm, mock_agents, wire):
    controller = farm.controller(PRACTICE, started=False)
    controller.start(log_level="warning")
    with closing(Rigs(wire, controller, 250, gpus=40)) as crowd:
        crowd.join()
    wait_until(lambda: b'state="connected"} 0\n' in controller.get("/metrics")[1], "them to leave")
    rig = mock_agents(controller, "zed")
    page.open(address(controller))
    page.wait_for("#problems", "250 rigs offline: rig")
    soon(page, "#legend", "10,000 offline1 mining")
    cells = "document.querySelectorAll('.cells i').length"
    assert page.evaluate(cells) < 10000
    wait_until(lambda: page.evaluate(f"scrollTo(0, 1e6), {cells}") == 10001, "every GPU's cell")
    assert page.texts(".tile:last-child") == ["zed"]
    page.evaluate("""window.touched = new Set();
        new MutationObserver(changes => changes.forEach(({target, addedNodes, removedNodes}) =>
            (target === map ? [...addedNodes, ...removedNodes] : [target.closest(".tile")])
                .forEach(tile => touched.add(tile.hash))))
            .observe(map, {childList: true, attributes: true, subtree: true})""")
    for rig.state, place in ((wire.FAILED, "first"), (wire.MINING, "last")):
        rig.beat()
        soon(page, f".tile:{place}-child", "zed")
    assert page.evaluate("[...touched]") == ["#rig=zed"]
    assert len(controller.get("/api/v1/status?brief=1")[1]) < 10000 * 200
