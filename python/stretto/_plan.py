"""`stretto plan` for a function, in place of a file."""

import html
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any


class Plan:
    """A predicted step. Each key of `stretto plan --json`, such as `step_seconds`, is an attribute.

    It prints as the terminal report, and shows as the page in a notebook."""

    def __init__(self, figures: dict[str, Any], text: str, page: str) -> None:
        self.figures, self.text, self.html = figures, text, page

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["figures"][name]
        except KeyError:
            raise AttributeError(f"a plan has no {name}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.figures]

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 820px; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def _option(name: str, value: object) -> str:
    return f"--{name}={str(value).lower() if isinstance(value, bool) else value}"


def plan(
    function: Callable[..., Any],
    *args: Any,
    cluster: str | Path = "h100",
    hosts: int | None = None,
    tables: str | Path | None = None,
    search: bool = False,
    what_if: str | Sequence[str] = (),
    trips: int | Mapping[str, int] | None = None,
    costs: Mapping[str, str] | None = None,
    profile: str | Path | None = None,
    flags: Mapping[str, object] | None = None,
    kwargs: Mapping[str, Any] | None = None,
) -> Plan:
    """Predicts one call of `function`, jitted or not, on a cluster. Nothing is compiled or run.

    The arguments may be `jax.ShapeDtypeStruct`s with shardings on a `jax.sharding.AbstractMesh`, so the devices need
    not exist. `kwargs` holds the function's keyword arguments; the rest are the options of `stretto plan`. Bad input
    raises ValueError."""
    import jax  # Importing JAX takes a second, which the command line need not pay.

    from stretto import PLATFORM, _jax_private, initialize

    initialize()
    jitted: Any = function if hasattr(function, "trace") else jax.jit(function)
    lowered = jitted.trace(*args, **(kwargs or {})).lower(lowering_platforms=(PLATFORM,))

    counts = [f"{loop}={count}" for loop, count in trips.items()] if isinstance(trips, Mapping) else [trips]
    options: list[tuple[str, object]] = [
        ("cluster", cluster),
        ("hosts", hosts),
        ("tables", tables),
        ("profile", profile),
    ]
    options += [("what-if", change) for change in ([what_if] if isinstance(what_if, str) else what_if)]
    options += [("trips", count) for count in counts]
    options += [("cost", f"{target}={time}") for target, time in (costs or {}).items()]
    options += (flags or {}).items()
    words = [_option(name, value) for name, value in options if value is not None] + ["--search"] * search

    with tempfile.TemporaryDirectory() as folder:
        program, figures, page = (Path(folder, name) for name in ("program", "plan.json", "plan.html"))
        program.write_bytes(_jax_private.portable_bytecode(lowered))
        command = [sys.executable, "-m", "stretto", "plan", str(program), f"--json-to={figures}", f"--html={page}"]
        child = subprocess.run(command + words, capture_output=True, encoding="utf-8", errors="replace")
        if child.returncode != 0:
            raise ValueError(child.stderr.strip().replace("stretto: ", "").replace(f"{program}: ", ""))
        sys.stderr.writelines(line for line in child.stderr.splitlines(True) if line.startswith("stretto: "))
        return Plan(json.loads(figures.read_bytes()), child.stdout, page.read_text(encoding="utf-8"))
