"""The page in Chromium, against the firmware."""

import asyncio
import json
import random
import re
import shutil
import subprocess
import sys
from dataclasses import asdict

import pytest
from playwright.async_api import expect

from coldtwin.client import Client
from coldtwin.events import UNITS, in_everyday_units
from coldtwin.phone import write_page
from coldtwin.wording import describe, phrasebook
from coldtwin_node.journal.layout import encode_table
from support.bench import bench
from support.journals import KEY, NODE, small_journal
from support.phone import SCREEN, hosted, phone

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

NEEDS_SOMEONE = re.compile("Cooling problem now|Alerts need a look")
MARKUP = "<img src=x onerror=alert(1)> Åsa"


@pytest.fixture
def site(tmp_path):
    write_page(tmp_path / "site")
    with hosted(tmp_path / "site") as served:
        yield served


@pytest.fixture
def virtual_node():
    command = [sys.executable, "-m", "coldtwin", "virtual", "--runtime", "micropython", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["node"]
        finally:
            process.terminate()


async def tap(page, name):
    await page.get_by_role("button", name=name, exact=True).first.click()


async def read(page, button="Read the node"):
    await tap(page, button)
    await expect(page.get_by_role("button", name="Save the journal")).to_be_visible()


async def add_key(page, text):
    file = {"name": "node.key", "mimeType": "text/plain", "buffer": text.encode()}
    await page.locator("input[type=file]").set_input_files(file)


async def save_journal(page, path):
    async with page.expect_download() as download:
        await tap(page, "Save the journal")
    await (await download.value).save_as(path)


def test_a_technician_s_round_with_no_network(virtual_node, site, coldtwin, tmp_path):
    url, take_down = site
    for name in ("code.png", "node.key"):
        coldtwin("key", "share", virtual_node, "--out", name)

    async def round_():
        async with phone(url, before_camera=tmp_path / "code.png") as page:
            await page.evaluate("navigator.serviceWorker.ready.then(() => null)")
            take_down()
            await page.reload()
            await tap(page, "Scan its QR code")
            await page.get_by_role("link", name=virtual_node).click()
            await read(page)
            await expect(page.get_by_role("heading", name="CSQU3054383")).to_be_visible()
            await expect(page.get_by_role("heading", name=NEEDS_SOMEONE)).to_be_visible()
            await expect(page.get_by_role("img", name="Air temperature")).to_be_visible()
            await expect(page.get_by_role("img", name="Acceleration").first).to_be_visible()
            await expect(page.get_by_text("Incomplete")).to_have_count(0)
            await page.screenshot(path=tmp_path / "node.png", full_page=True)

            await tap(page, "Acknowledge")
            await expect(page.get_by_role("alert")).to_contain_text("Give your name")
            await page.get_by_label("Your name").fill(MARKUP)
            await read(page, "Acknowledge")
            await expect(page.get_by_text(f"Seen by: {MARKUP}")).to_have_count(1)
            assert await page.locator("img").count() == 0
            assert await page.evaluate("document.documentElement.scrollWidth") == SCREEN["width"]

            await page.reload()  # What was read outlives the page.
            await save_journal(page, tmp_path / "saved.journal")
            cards = await page.locator("article").all_inner_texts()
            await page.get_by_role("link", name="All nodes").click()
            await expect(page.get_by_role("link", name="CSQU3054383")).to_contain_text(NEEDS_SOMEONE)
            await page.screenshot(path=tmp_path / "home.png")
            return cards

    cards = asyncio.run(round_())
    events = coldtwin("import", "saved.journal", "--key", "node.key", "--json").records
    alerts = [event for event in events if event["type"] != "ack" and "alert" in event]
    assert "impact" in {alert["type"] for alert in alerts}
    assert [alert["acknowledged_by"] for alert in alerts].count(MARKUP) == 1
    assert len(cards) == len(alerts)
    for alert in alerts:
        (card,) = [card for card in cards if f"Alert {alert['alert']}, " in card]
        assert describe(alert["type"], alert).detail[1:] in card
        assert alert["time"][11:16] in card


def test_wrong_keys_a_rough_link_live_alerts_and_damage(site, tmp_path):
    (tmp_path / "node").mkdir()
    small_journal(tmp_path / "node" / "journal", hours=6)

    async def visit(board):
        async with phone(site[0]) as page:
            await add_key(page, "not a key")
            await expect(page.get_by_role("alert")).to_contain_text("not a node's key")
            await add_key(page, KEY.to_text())
            await page.get_by_role("link", name=NODE).click()
            client = Client("virtual")
            client.keys.add([KEY])
            await client.replace_key(NODE)
            await tap(page, "Read the node")
            await expect(page.get_by_role("alert")).to_contain_text("does not take this phone's key")

            await page.get_by_role("link", name="All nodes").click()
            await add_key(page, f"\ufeff{client.held_keys(NODE)[0].to_text()}\r\n")
            await expect(page.locator("input[type=file]")).to_have_value("")
            await page.get_by_role("link", name=NODE).click()
            board.air.clear()
            board.air.drop_when = lambda: len(board.air.said) == 110 and not board.air.dropped
            await read(page)
            assert board.air.dropped == 1
            await expect(page.get_by_role("heading", name="Impact", exact=True)).to_have_count(2)
            await expect(page.get_by_text("Incomplete")).to_have_count(0)

            board.raise_alert("low_battery", battery_mv=3100)
            await expect(page.get_by_text(describe("low_battery", {}).title, exact=True)).to_be_visible()
            await page.get_by_label("Your name").fill("Yard")
            await page.get_by_role("button", name="Acknowledge all").click()
            await expect(page.get_by_role("heading", name="Alerts: 0 new")).to_be_visible()
            assert board.node.health.unacknowledged() == 0

            board.do(
                lambda node: (node.log("tilt", {"angle_deg": 20}), node.journal.flush(), spoil_last_alert())
            )
            await expect(page.get_by_text("Incomplete: 1 of")).to_contain_text("alerts-00000000")

    def spoil_last_alert():
        segment = tmp_path / "node" / "journal" / "alerts-00000000"
        data = bytearray(segment.read_bytes())
        data[-20] ^= 1
        segment.write_bytes(data)

    with bench(tmp_path / "node", mtu=23) as board:
        asyncio.run(visit(board))


def every_wording(dice):
    """Events that use each clause of the phrasebook, with awkward numbers."""
    node_units = {shown: unit for unit, (shown, _) in reversed(UNITS.items())}
    for kind, entry in phrasebook().items():
        shown = set(re.findall(r"\{(\w+)", json.dumps(entry)))
        names = [
            re.sub(f"({'|'.join(node_units)})$", lambda unit: node_units[unit[0]], name) for name in shown
        ]
        for _ in range(40):
            fields = {
                name: dice.choice([None, 0, 2500, -1825, 125, dice.randrange(-9999, 99999)]) for name in names
            }
            for name, cases in entry.get("when", {}).items():
                case = dice.choice(list(cases))
                fields[name] = {"true": True, "false": False, "none": None}.get(case, case)
            yield kind, fields
    yield "settings", {"names": "baud, from_a_newer_node, low_cdeg, rtc"}
    yield "node_fault", {"cause": "settings", "setting": "poll_s"}
    yield "from_a_newer_node", {"depth_mm": 1500, "why": "because"}


def test_the_page_words_events_and_reads_tables_as_python_does(site):
    dice = random.Random(3)
    events = list(every_wording(dice))
    tables = [
        [
            [dice.choice([0, 60 * row, dice.randrange(-spread, spread)]) for row in range(count)]
            for _ in range(3)
        ]
        for count in (1, 2, 60, 128)
        for spread in (1, 40, 1 << 28)
    ]
    encoded = [
        list(encode_table([v for row in zip(*t, strict=True) for v in row], 3, len(t[0]), {2: 0}))
        for t in tables
    ]

    async def run():
        async with phone(site[0]) as page:
            return await page.evaluate(
                """async (text) => {
                  const [events, tables] = JSON.parse(text);
                  const { describe } = await import("./words.js");
                  const { decodeTable } = await import("./table.js");
                  return JSON.stringify([events.map((each) => describe(...each)), tables.map(decodeTable)]);
                }""",
                json.dumps([events, encoded]),
            )

    worded, decoded = json.loads(asyncio.run(run()))
    assert decoded == tables
    for (kind, fields), words in zip(events, worded, strict=True):
        assert words == asdict(describe(kind, in_everyday_units(fields)))


def test_the_command_writes_the_page_but_not_over_another_site(coldtwin, tmp_path):
    coldtwin("phone", "--out", "page")
    coldtwin("phone", "--out", "page")
    assert "definitions.js" in (tmp_path / "page" / "offline-files.js").read_text()
    (tmp_path / "index.html").write_text("mine")
    assert "another site" in coldtwin("phone", "--out", ".", expect=2).stderr
    assert (tmp_path / "index.html").read_text() == "mine"
