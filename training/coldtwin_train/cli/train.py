"""`coldtwin train`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from coldtwin.cli import options
from coldtwin.cli.output import JsonOption, note, print_json, print_table
from coldtwin.cli.store import StoreOption, filled_store
from coldtwin.errors import InputError, needs_extra
from coldtwin.readers import ReadOptions


@options.reads_recordings
def train(
    reading: ReadOptions,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Healthy recordings. Default: simulate some."),
    ] = None,
    node: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Pulled readings of this node or container. Repeatable."),
    ] = None,
    store: StoreOption = None,
    kind: Annotated[
        Literal["thermal", "motion"] | None, typer.Option(help="Default: that of the files, or thermal.")
    ] = None,
    method: Annotated[Literal["default", "paper"], typer.Option(help="Whose autoencoder.")] = "default",
    out: Annotated[
        Path | None, typer.Option(metavar="NAME.ctb", help="Also writes NAME.tflite and the card NAME.html.")
    ] = None,
    false_alerts: Annotated[
        float | None, typer.Option(metavar="PER_1000H", help="The false-alert rate to set thresholds for.")
    ] = None,
    learn: options.LearnOption = "24h",
    epochs: Annotated[
        int | None, typer.Option(min=1, max=1000, help="At most; training stops early.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 1,
    as_json: JsonOption = False,
) -> None:
    """Train an int8 model on healthy data. Writes its bundle, .tflite and model card."""
    if not find_spec("tensorflow"):
        raise InputError(needs_extra("TensorFlow", "train"))
    if false_alerts is not None and not 0 < false_alerts <= 1e6:
        raise InputError(
            "--false-alerts must be above zero. Give alerts per 1000 h, as in --false-alerts 0.5"
        )
    from coldtwin_train import pipeline
    from coldtwin_train.pulled import pulled_recordings

    recordings = options.read_and_say_how(files or [], reading)
    if node:
        with filled_store(store, None) as opened:
            recordings += pulled_recordings(opened, node)
    model_kind = kind or (recordings[0].kind if recordings else "thermal")
    for other in (recording for recording in recordings if recording.kind != model_kind):
        raise InputError(f"{other.source} is a {other.kind} recording. Leave it out of a {model_kind} model.")
    path = (out or Path(f"{model_kind}-{method}")).with_suffix(".ctb")
    path.parent.mkdir(parents=True, exist_ok=True)

    trained = pipeline.train(
        model_kind,
        method,
        recordings or None,
        seed=seed,
        learn_s=options.duration_s(learn, "--learn"),
        false_alerts_per_1000h=false_alerts,
        epochs=epochs,
    )
    trained.bundle.save(path)
    path.with_suffix(".tflite").write_bytes(trained.bundle.tflite)

    from coldtwin_train import card

    note("Comparing int8 with floating point")
    forms = card.compare_with_float(trained)
    figures = card.summary(trained.bundle, forms)
    card.write_card(path.with_suffix(".html"), figures, [each.source for each in recordings], trained, forms)
    if as_json:
        print_json({"bundle": path, **figures})
    else:
        fitting = ", ".join(board for board, size in figures["boards"].items() if size["fits"])
        row = (figures["model"], figures["macs"], *figures["f1"].values(), fitting or "a Pi only")
        print_table(("Model", "MACs", "F1 in float", "F1 in int8", "Fits"), [row])
    note(f"Wrote {path}, {path.with_suffix('.tflite')} and the model card {path.with_suffix('.html')}")
