"""What the default method finds, and what it sits through."""

import numpy as np
import pytest

from coldtwin.bundle import shipped
from coldtwin.events import in_everyday_units
from coldtwin.sim.voyage import Fault, Happening, simulate
from coldtwin.wording import describe, phrasebook
from coldtwin_node.samples import COOLING, DEFROST, MISSING, T_AMB, T_IN, T_SET, T_SUPPLY, TIME
from coldtwin_train.floating import floating_monitor
from support.thermal import HOUR, ONSET_S, Watch, voyage_rows

NO_SUPPLY = {"without": ("t_supply",)}
MODULATING = {"modulating": True}


@pytest.mark.parametrize(
    ("fault", "options", "cause", "within_min"),
    [
        (("capacity_loss", 25), {}, "weak_cooling", 30),
        (("capacity_loss", 25), NO_SUPPLY, "weak_cooling", 40),
        (("capacity_loss", 25), MODULATING, "weak_cooling", 30),
        (("capacity_loss", 25), {"period_s": 60}, "weak_cooling", 45),
        (("capacity_loss", 50), MODULATING | NO_SUPPLY, "weak_cooling", 30),
        (("capacity_loss", 50), {"plant": "paper"}, "weak_cooling", 30),
        (("condenser_blocked", 50), {}, "weak_cooling", 45),
        (("capacity_loss", 75), {"plant": "paper"}, "weak_cooling", 20),
        (("condenser_blocked", 30), MODULATING, "weak_cooling", 60),
        (("leak", 2), {}, "gradual_loss", 240),
        (("leak", 2), NO_SUPPLY, "gradual_loss", 300),
        (("compressor_dead", None), {}, "no_cooling", 12),
        (("compressor_dead", None), NO_SUPPLY, "no_cooling", 20),
        (("compressor_dead", None), {"period_s": 300}, "no_cooling", 240),
        (("compressor_dead", None), {"period_s": 60, "without": ("compressor",)}, "not_holding", 600),
        (("compressor_intermittent", None), {}, "no_cooling", 15),
        (("compressor_intermittent", None), {"without": ("t_supply", "door")}, "no_cooling", 35),
        (("probe_bias", 2), {}, "probe_offset", 3),
        (("probe_bias", -3), {"period_s": 1}, "probe_offset", 3),
        (("probe_bias", 2), MODULATING, "probe_offset", 3),
        (("probe_stuck", None), MODULATING, "probe_stuck", 60),
        (("probe_failed", None), {}, "probe_failed", 20),
        (("short_cycling", None), {}, "short_cycling", 45),
        (("defrost_failed", None), {}, "defrost_failed", 720),
    ],
)
def test_a_fault_is_one_event_with_its_cause_in_words(fault, options, cause, within_min):
    (found,) = Watch().feed(voyage_rows(fault, **options)).of("fault")

    assert found.fields["cause"] == cause
    assert ONSET_S < found.at_s <= ONSET_S + 60 * within_min
    assert found.fields["model"].startswith("thermal-default-")
    assert any(name.startswith("threshold") for name in found.fields)
    words = describe("fault", in_everyday_units(found.fields))
    assert words.title != phrasebook()["fault"]["title"]
    assert "confidence" in words.detail


@pytest.mark.parametrize(
    "options",
    [
        {},
        NO_SUPPLY,
        MODULATING,
        MODULATING | NO_SUPPLY,
        {"without": ("t_supply", "t_amb", "t_set", "defrost", "door")},
        {"period_s": 60},
        {"period_s": 300, "resolution_c": 1.0},
        {"period_s": 3600, "resolution_c": 0.5},
    ],
)
def test_harmless_happenings_raise_no_fault(options):
    happenings = [
        Happening("pull_down", 0, size=12),
        Happening("door", 9 * HOUR, 600, 400),
        Happening("wild_reading", 28 * HOUR, size=85),
        Happening("door", 30 * HOUR, 840, 250),
        Happening("gap", 33 * HOUR, 400),
        Happening("unplugged", 36 * HOUR, 3 * HOUR),
        Happening("setpoint_change", 46 * HOUR, size=-3),
        Happening("squall", 55 * HOUR, HOUR, 6),
        Happening("setpoint_change", 64 * HOUR, size=3),
    ]
    watch = Watch().feed(voyage_rows(hours=76, happenings=happenings, **options))

    assert watch.causes() == []
    assert watch.of("commissioned")[0].at_s == pytest.approx(24 * HOUR, abs=HOUR)
    assert watch.of("gap")


@pytest.mark.parametrize(
    "happening",
    [
        Happening("unplugged", 24 * HOUR + 600, 2 * HOUR),
        Happening("setpoint_change", 26 * HOUR, size=-2),
        Happening("door", ONSET_S - 900, 600, 400),
    ],
)
def test_it_is_not_blind_for_long_after_a_happening(happening):
    (found,) = Watch().feed(voyage_rows(("capacity_loss", 50), happenings=[happening])).of("fault")
    assert ONSET_S < found.at_s < ONSET_S + HOUR


def test_the_loss_that_is_reported_is_the_loss_that_there_is():
    watch = Watch().feed(voyage_rows(("capacity_loss", 25), hours=33))
    assert watch.readings[-1][COOLING] == pytest.approx(750, abs=40)

    evidence = Watch().feed(voyage_rows(("leak", 2))).of("fault")[0].fields
    assert evidence["duty_pm"] > evidence["expected_duty_pm"]
    assert 10 <= evidence["limit_in_h"] <= 60


def test_a_very_slow_leak_is_never_learned_as_normal():
    watch = Watch().feed(voyage_rows(("leak", 0.1), hours=200, period_s=30))
    assert watch.causes() == ["gradual_loss"]
    assert not watch.of("recovery")


def test_a_new_setpoint_does_not_excuse_a_slow_leak():
    changes = [Happening("setpoint_change", at_h * HOUR, size=size) for at_h, size in ((50, 2), (75, -2))]
    watch = Watch().feed(voyage_rows(("leak", 0.1), hours=100, happenings=changes))
    assert np.mean([reading[COOLING] for reading in watch.readings[-240:]]) == pytest.approx(930, abs=30)


def test_a_ramping_setpoint_is_followed_and_one_wild_reading_is_not():
    rows = voyage_rows(hours=36, period_s=60, modulating=True, without=("compressor",)).copy()
    rows[600, T_SET] += 500
    ramp_ck = np.maximum(rows[:, TIME] - 26 * HOUR, 0) // 60
    rows[:, [T_IN, T_SUPPLY, T_SET]] += (ramp_ck + 30 * (ramp_ck > 0))[:, None]
    watch = Watch().feed(rows)
    changes = watch.of("setpoint_change")
    assert changes[0].at_s > 26 * HOUR and watch.causes() == []
    assert changes[-1].fields["to_cdeg"] - changes[0].fields["from_cdeg"] > 20


def test_a_deepening_leak_is_updated_within_its_episode():
    watch = Watch().feed(voyage_rows(("leak", 5), hours=48))
    losses_pm = [event.fields["loss_pm"] for event in watch.of("fault", "fault_update")]
    assert len(watch.of("fault")) == 1
    assert losses_pm == sorted(losses_pm) and losses_pm[-1] > 600


def test_a_second_fault_is_named_too():
    faults = [Fault("capacity_loss", ONSET_S, 25), Fault("probe_bias", ONSET_S + 2 * HOUR, -2)]
    watch = Watch().feed(simulate(4, 32, faults, period_s=1, happenings=()).recording.rows)
    assert watch.causes() == ["weak_cooling"]
    assert "probe_offset" in watch.causes("fault_update")


def test_a_probe_that_shifts_while_the_box_is_unplugged_is_found():
    unplugged = Happening("unplugged", ONSET_S - HOUR, 2 * HOUR)
    rows = voyage_rows(("probe_bias", 1.5), happenings=[unplugged])
    assert Watch().feed(rows).causes() == ["heat_or_probe"]


def test_a_repair_ends_the_episode():
    weak, healthy = voyage_rows(("capacity_loss", 40), hours=29), voyage_rows(hours=48)
    watch = Watch().feed(weak).feed(healthy[healthy[:, TIME] > 30 * HOUR])
    assert [event.kind for event in watch.of("fault", "recovery")] == ["fault", "recovery"]
    assert not watch.monitor.faulty


def test_cautious_checks_run_while_it_learns():
    voyage = simulate(4, 16, [Fault("compressor_dead", 12 * HOUR)], period_s=10, happenings=())
    watch = Watch().feed(voyage.recording.rows)
    assert watch.causes() == ["no_cooling"]
    assert watch.monitor.learning


def test_a_twin_that_is_ready_late_says_so():
    rows = voyage_rows(hours=12, without=("t_supply",))
    first, second = Watch(learn_s=HOUR).feed(rows).of("commissioned")
    assert (first.fields["twin"], second.fields["twin"]) == (None, "air")


def test_a_modulating_units_strength_holds_at_a_new_setpoint():
    colder, strengths_pm = [Happening("setpoint_change", 26 * HOUR, size=-3)], []
    for seed in range(1, 13):
        watch = Watch().feed(voyage_rows(hours=50, seed=seed, modulating=True, happenings=colder))
        strengths_pm.append(np.mean([reading[COOLING] for reading in watch.readings[-240:]]))
    assert np.median(strengths_pm) == pytest.approx(1000, abs=35)


def test_a_unit_that_never_gets_cold_is_unhealthy_from_the_start():
    rows = voyage_rows(hours=26, without=("t_set",), setpoint_c=-12)
    assert Watch(setpoint_cdeg=-2000).feed(rows).causes() == ["unhealthy_start"]
    assert Watch(setpoint_cdeg=-1200).feed(rows).causes() == []


def test_a_setpoint_that_is_not_the_booked_one_is_a_fault_until_corrected():
    rows = voyage_rows(hours=3, setpoint_c=-18).copy()
    rows[rows[:, TIME] > 2 * HOUR, T_SET] = -2000
    watch = Watch(setpoint_cdeg=-2000).feed(rows)
    assert watch.causes() == watch.causes("recovery") == ["wrong_setpoint"]
    assert watch.of("fault")[0].at_s < 900


def test_a_defrost_that_never_ends_is_a_fault():
    rows = voyage_rows(hours=30).copy()
    rows[rows[:, TIME] > ONSET_S, DEFROST] = 1
    assert [event.fields["how"] for event in Watch().feed(rows).of("fault")] == ["endless"]


def test_only_the_autoencoder_catches_a_loose_probe():
    rows = voyage_rows(("probe_noisy", 0.15), modulating=True, period_s=1)
    assert Watch(thermal_parts="twin").feed(rows).causes() == []
    assert Watch().feed(rows).causes() == ["erratic"]


@pytest.mark.parametrize("seed", range(4, 8))
def test_skipping_calm_windows_changes_no_alert(seed):
    rows = voyage_rows(("probe_noisy", 0.2), seed=seed, modulating=True, period_s=2)

    def watch(**params):
        model, inputs = shipped("thermal", "default").model(), []
        run = model.run
        model.params |= params
        model.run = lambda: (inputs.append(bytes(model.input)), run())
        return Watch(model=model, learn_s=10 * HOUR, thermal_parts="autoencoder").feed(rows), inputs

    (sparing, scored), (thorough, every) = watch(), watch(calm_pm=-1)
    assert sparing.events == thorough.events and sparing.causes() == ["erratic"]
    assert set(scored) < set(every)


def test_a_new_cargo_is_learned_afresh():
    frozen, chilled = voyage_rows(hours=26), voyage_rows(hours=26, seed=5, modulating=True).copy()
    chilled[:, TIME] += 28 * HOUR
    watch = Watch().feed(frozen).feed(chilled)
    assert [event.fields["twin"] for event in watch.of("commissioned")] == ["coil", "split"]
    assert watch.causes() == []


def test_a_new_sampling_rate_is_learned_rather_than_reported():
    rows = voyage_rows(("capacity_loss", 50), hours=30, period_s=5)
    thinned = rows[(rows[:, TIME] < 14 * HOUR) | (rows[:, TIME] % 60 == 0)]
    (found,) = Watch(learn_s=12 * HOUR).feed(thinned).of("fault")
    assert ONSET_S < found.at_s < ONSET_S + HOUR


def test_it_says_what_it_could_not_check():
    def reasons(watch):
        watch.monitor.finish()
        return {event.fields["reason"] for event in watch.of("unchecked")}

    bare = voyage_rows(hours=25, period_s=600, without=("t_set", "compressor", "defrost"))
    assert reasons(Watch().feed(voyage_rows(hours=25))) == set()
    assert reasons(Watch().feed(voyage_rows(hours=5))) == {"learning"}
    assert reasons(Watch().feed(voyage_rows(hours=1)[:2])) == {"learning"}
    assert reasons(Watch(model=None).feed(voyage_rows(hours=25, without=("t_amb",)))) == {
        "no_ambient",
        "no_model",
    }
    said = reasons(Watch().feed(bare))
    assert said == {"no_compressor", "no_setpoint", "no_defrost", "slow_samples", "slow_for_model"}
    assert said <= phrasebook()["unchecked"]["when"]["reason"].keys()


def test_a_lost_supply_probe_is_reported_and_nothing_else():
    rows = voyage_rows(hours=30).copy()
    rows[rows[:, TIME] > ONSET_S, T_SUPPLY] = MISSING
    (found,) = Watch().feed(rows).of("fault", "fault_update")
    assert (found.fields["cause"], found.fields["probe"]) == ("probe_failed", "supply")


def test_wild_readings_change_nothing():
    rows = voyage_rows(hours=30).copy()
    rng = np.random.default_rng(1)
    wild = np.arange(50, len(rows), 97)
    rows[wild, T_IN] = rng.choice([0, -5000, 8500], len(wild))
    assert Watch().feed(rows).of("fault", "excursion") == []


def test_floating_point_finds_the_same_fault_at_about_the_same_time():
    rows = voyage_rows(("capacity_loss", 25), hours=29)
    (integer,), (floating,) = (Watch(each).feed(rows).of("fault") for each in (None, floating_monitor()))
    assert isinstance(floating.fields["loss_pm"], float)
    assert abs(integer.at_s - floating.at_s) <= 300


def test_slower_samples_neither_clear_an_open_loss_nor_stick_a_probe():
    rows = voyage_rows(("capacity_loss", 25), seed=3, hours=49)
    slowed = np.searchsorted(rows[:, TIME], ONSET_S + 2 * HOUR)
    watch = Watch().feed(np.vstack([rows[:slowed], rows[slowed::6]]))
    assert [event.kind for event in watch.of("fault", "fault_update", "recovery")] == ["fault"]
    assert watch.monitor.faulty


def test_an_outside_probe_that_starts_late_is_used():
    rows = voyage_rows(hours=30)
    rows[rows[:, TIME] < 3 * HOUR, T_AMB] = MISSING
    twin = Watch().feed(rows).monitor.method.cooling.twin
    assert abs((twin.ambient >> 8) - rows[-1, T_AMB]) < 100
