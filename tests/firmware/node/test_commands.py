import hashlib
import shutil
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coldtwin.wording import phrasebook
from coldtwin_node import cbor
from coldtwin_node.settings import DEFAULTS, first_bad
from support.journals import CONTAINER, WALL_S
from support.staging import assert_counters, logged, packaged, pulled, staged_rig


@pytest.fixture
def rig(tmp_path):
    rig = staged_rig(tmp_path, rtc="ds3231", learn_s=3600, poll_s=60)
    rig.boot()
    rig.run(1)
    rig.ask = lambda name, **arguments: rig.node.commands.run(name, arguments)
    return rig


def upload(rig, kind, data, sha256=None):
    for offset in range(0, len(data), 768):
        assert rig.ask("model_part", offset=offset, data=data[offset : offset + 768]) == {}
    return rig.ask("model_commit", kind=kind, size=len(data), sha256=sha256 or hashlib.sha256(data).digest())


def test_the_date_is_unknown_until_set_and_then_outlives_a_reboot(rig, tmp_path):
    assert rig.ask("status")["wall_s"] is None
    assert rig.ask("clock", wall_s=WALL_S) == {"kept": True}
    rig.ask("clock", wall_s=WALL_S + 1)
    rig.run(9)
    rig.boot()
    assert len(logged(rig, tmp_path, "clock_set")) == 1
    assert logged(rig, tmp_path, "boot")[1].time == datetime(2027, 1, 1, 0, 0, 10, tzinfo=UTC)


def test_settings_apply_at_once_and_last_and_a_bad_one_changes_nothing(rig):
    assert rig.ask("settings", poll_s=2, high_cdeg=-1500) == {"changed": ["high_cdeg", "poll_s"]}
    assert rig.ask("settings", poll_s=3, low_cdeg=0) == {"error": "bad_setting", "setting": "low_cdeg"}
    rig.run(10.5)
    assert rig.node.thermal.samples == 1 + 5
    assert rig.boot().settings["poll_s"] == 2
    assert_counters(rig.node)


def test_learning_survives_a_reboot_but_not_a_new_trip(rig, tmp_path):
    rig.ask("settings", accelerometer=None, high_cdeg=0)
    rig.run(3 * 3600)
    rig.boot()
    assert rig.ask("status")["health"] != "learning"
    assert rig.ask("trip", container=CONTAINER, setpoint_cdeg=-1800) == {}
    assert not (tmp_path / "thermal.state").exists()
    rig.boot()
    assert rig.node.thermal.monitor.learning
    assert (rig.ask("status")["container"], rig.ask("status")["high_cdeg"]) == (CONTAINER, None)


def test_the_node_shows_an_alert_until_each_is_acknowledged(rig):
    for _ in range(3):
        rig.node.log("tilt", {})
    rig.run(1)
    assert rig.ask("ack", alert=4, by="A")["error"] == "no_such_alert"
    assert rig.ask("ack", alert=3, by="A") == rig.ask("ack", alert=3, by="B") == {"unacknowledged": 2}
    rig.boot()
    assert rig.ask("status")["health"] == "alert"
    assert rig.ask("ack", through=2, by="A") == {"unacknowledged": 0}
    assert rig.ask("status")["health"] == "learning"


@pytest.mark.parametrize("which", ["alert", "through"])
def test_acknowledgements_of_an_erased_journal_hide_no_new_alert(rig, tmp_path, which):
    def raise_two_alerts():
        for _ in range(2):
            rig.node.log("tilt", {})
        rig.run(1)

    raise_two_alerts()
    rig.ask("ack", by="A", **{which: 2})
    shutil.rmtree(tmp_path / "journal")
    rig.boot()
    raise_two_alerts()
    rig.boot()
    assert rig.ask("status")["unacknowledged"] == 2


def test_a_new_key_opens_the_whole_journal_after_a_reboot(rig, tmp_path):
    assert rig.ask("rekey", key=b"short") == {"error": "bad_arguments"}
    assert rig.ask("rekey", key=bytes(32)) == {}
    rig.run(1)
    assert rig.boot().journal.key.secret == bytes(32)
    assert [event.type for event in logged(rig, tmp_path, "boot", "rekey")] == ["boot", "rekey", "boot"]


def test_a_model_for_another_method_is_installed_with_its_method(rig):
    name = upload(rig, "motion", packaged("motion", method="paper"))["model"]
    assert name.startswith("motion-paper")
    rig.boot()
    assert rig.ask("status")["models"][1] == name and rig.node.journal.sequence == 0


@pytest.mark.parametrize(
    ("make", "sha256", "problem"),
    [
        (lambda: packaged("motion"), bytes(32), "checksum"),
        (lambda: packaged("motion")[:-9], None, "checksum"),
        (lambda: b"not a model", None, "format"),
        (lambda: packaged("motion", "armv6m"), None, "architecture"),
        (lambda: packaged("thermal"), None, "kind"),
    ],
)
def test_a_bad_model_is_refused_and_the_old_one_keeps_working(rig, tmp_path, make, sha256, problem):
    before = rig.ask("status")["models"]
    assert upload(rig, "motion", make(), sha256) == {"error": "bad_model", "problem": problem}
    rig.knocks_ms = [5000]
    rig.run(6)
    assert rig.ask("status")["models"] == before
    assert logged(rig, tmp_path, "impact")[0].fields["model"] == before[1]
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["motion.ctm", "thermal.ctm"]
    assert rig.node.health.crashes == 0


VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-9, 3000), st.text(max_size=9), st.binary(max_size=9)),
    lambda inner: st.one_of(
        st.lists(inner, max_size=2), st.dictionaries(st.sampled_from(["roles", "t_in"]), inner)
    ),
    max_leaves=4,
)
NAMES = [*DEFAULTS, "wall_s", "alert", "through", "by", "key", "offset", "data", "kind", "size", "sha256"]
COMMANDS = ["status", "flush", "clock", "settings", "trip", "ack", "rekey", "model_part", "model_commit", "x"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.sampled_from(COMMANDS), st.one_of(st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=3), VALUES)
)
def test_no_command_can_crash_the_node_or_leave_it_bad_settings(rig, name, arguments):
    assert len(cbor.encode(rig.node.commands.run(name, arguments))) < 1000
    rig.run(0.2)
    assert first_bad(rig.node.settings) is None and rig.node.health.crashes == 0


def test_every_event_that_commands_log_has_words(rig, tmp_path):
    rig.ask("clock", wall_s=WALL_S)
    rig.ask("settings", poll_s=9)
    rig.ask("trip")
    upload(rig, "motion", packaged("motion"))
    rig.ask("flush")
    types = {event.type for event in pulled(rig.node.journal, tmp_path)[0]}
    assert {"boot", "clock_set", "settings", "trip", "model_update"} <= types <= set(phrasebook())
