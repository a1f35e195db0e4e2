"""`coldtwin model`: run or check an int8 model on the node's kernels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldtwin.cli.options import RuntimeOption
from coldtwin.cli.output import JsonOption, note, print_json, print_table, progress
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from coldtwin.compiler.check import Findings

app = typer.Typer(help="Run or check an int8 model on the node's kernels.", no_args_is_help=True)

ModelArgument = Annotated[Path, typer.Argument(help="A full-int8 .tflite model, or a .ctb bundle.")]


@app.command()
def run(
    model: ModelArgument,
    source: Annotated[Path, typer.Option("--input", help="Raw int8 input tensors, back to back.")],
    target: Annotated[Path, typer.Option("--output", help="Where to write the raw int8 outputs.")],
    runtime: RuntimeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run raw int8 tensors through the generated kernels on MicroPython."""
    import numpy as np

    from coldtwin.bundle import read_any_model
    from coldtwin.compiler.execute import run_on_cpython
    from coldtwin.compiler.execute.unix import unix_model
    from coldtwin.runtime import choose_runtime

    bundle = read_any_model(model)
    data, size = source.read_bytes(), bundle.network.size_in
    if not data or len(data) % size:
        raise InputError(
            f"{source}: {len(data)} bytes is not one or more whole tensors. "
            f"{model} takes {size} int8 values a tensor; write them raw, with no header."
        )
    if target.is_file() and (target.samefile(model) or target.samefile(source)):
        raise InputError(f"{target}: the output would overwrite an input. Give --output another name.")
    inputs, used = np.frombuffer(data, np.int8).reshape(-1, size), choose_runtime(runtime)
    if used == "cpython":
        outputs = run_on_cpython(bundle, inputs)
    else:
        with unix_model(bundle) as kernels:
            outputs = kernels.run(inputs)
    target.write_bytes(outputs.data)
    if as_json:
        print_json({"tensors": len(outputs), "output": target, "runtime": used})
    else:
        note(f"Wrote {len(outputs)} × {outputs.shape[1]} int8 values to {target}, computed on {used}.")


@app.command()
def check(model: ModelArgument, as_json: JsonOption = False) -> None:
    """Compare every back end with TFLite Micro, and measure speed and memory."""
    from coldtwin.bundle import read_any_model
    from coldtwin.compiler import check as checking

    bundle = read_any_model(model)
    with progress("Checking") as report:
        findings = checking.check(bundle, report)
    if as_json:
        print_json({"model": model, **findings.to_json()})
    else:
        _print_findings(model, findings)
    for name, reason in findings.not_executed.items():
        note(f"Not checked: {name}. {reason}")


def _print_findings(model: Path, findings: Findings) -> None:
    from coldtwin.compiler.targets import BOARDS, UNIX

    rows = []
    for place, name in {"unix": UNIX, **BOARDS}.items():
        wrong, footprint = findings.wrong_bytes.get(name), findings.footprints.get(name)
        result = "not executed" if wrong is None else f"{wrong} in {findings.vectors[name]} vectors"
        memory = footprint and f"{footprint.ram_bytes:,}{'' if footprint.fits(place) else ' (too big)'}"
        rows.append((place, name, result, findings.instructions_per_mac.get(name) or "", memory or ""))
    header = ("Runs on", "Code", "Wrong bytes", "Emulated instructions per MAC", "RAM bytes")
    print_table(header, rows, f"{model}: {findings.macs:,} MACs")
    verdicts = {
        True: "Every back end that ran equals TFLite Micro byte for byte.",
        False: "NOT EXACT: do not deploy this model.",
        None: "Not compared with TFLite Micro: the back ends agree with one another.",
    }
    print(verdicts[findings.exact])
    if findings.speedup_vs_tflm:
        print(
            f"On this machine MicroPython runs it {findings.speedup_vs_tflm} times as fast as TFLite Micro."
        )
