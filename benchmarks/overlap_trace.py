"""Draws a step of two hosts from JAX's profile, with the latency-hiding scheduler off and on.

The programs and the rate-limited link are those of `overlap.py` and `hosts.py` in the yardsticks' folder. Needs root
and two cores.
"""

import argparse
import importlib
import json
import os
import sys
import tempfile
from html import escape
from pathlib import Path
from typing import Any

import jax
import machine
import two_hosts

SETTINGS = {"Scheduler off": "--xla_gpu_enable_latency_hiding_scheduler=false", "Scheduler on": ""}
COLOURS = {"kernel": "#2a6fb0", "wait": "#d1500f", "transfer": "#59636e"}
COLLECTIVES = ("all-", "reduce-scatter", "collective-")
WIDTH, LEFT, ROW = 780, 110, 18

Span = tuple[str, float, float]  # kind, and milliseconds from and to


def read_spans(folder: str) -> list[Span]:
    profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    spans = []
    for line in (line for plane in profile.planes for line in plane.lines):
        for event in line.events:
            step = str(dict(event.stats).get("hlo_op", "while"))
            if step.startswith("while"):
                continue
            is_transfer = line.name.startswith("Communication Transport")
            kind = "transfer" if is_transfer else "wait" if step.startswith(COLLECTIVES) else "kernel"
            spans.append((kind, event.start_ns / 1e6, event.end_ns / 1e6))
    first = min(start for _, start, _ in spans)
    return sorted((kind, start - first, end - first) for kind, start, end in spans)


def serve(overlap: Any, name: str, host: int, port: int) -> None:
    """Answers each request with the spans of one step."""
    coordinator = f"{overlap.hosts.ADDRESSES[0]}:{port}"
    jax.distributed.initialize(
        coordinator, 2, host, cluster_detection_method="deactivate", coordinator_bind_address=coordinator
    )
    step = overlap.prepare(overlap.PROGRAMS[name])
    together = importlib.import_module("jax.experimental.multihost_utils").sync_global_devices
    for _ in sys.stdin:
        with tempfile.TemporaryDirectory() as folder:
            step()
            together("warm")
            with jax.profiler.trace(folder):
                together("traced")
                step()
            spans = read_spans(folder)
        began = min(end for kind, _, end in spans if kind == "transfer")
        print(json.dumps([(kind, a - began, b - began) for kind, a, b in spans if a > began]), flush=True)


def measure(overlap: Any, arguments: list[str], rate: float) -> dict[str, list[Span]]:
    """The quickest of three steps of each setting, on the first host."""
    traces = {}
    with overlap.hosts.two_hosts() as link:
        link.shape(rate)
        for port, (title, flags) in enumerate(SETTINGS.items(), overlap.FIRST_PORT):
            command = [sys.executable, __file__, *arguments, "--child"]
            variables = {"JAX_PLATFORMS": "stretto", "STRETTO_FLAGS": f"{os.getenv('STRETTO_FLAGS', '')} {flags}"}
            pair = [link.start(host, [*command, str(host), str(port)], variables) for host in (0, 1)]
            steps = []
            for _ in range(3):
                for process in pair:
                    process.ask(None)
                steps.append([process.answer(120) for process in pair][0])
            traces[title] = min(steps, key=length)
    return traces


def length(spans: list[Span]) -> float:
    return max(end for _, _, end in spans)


def draw(traces: dict[str, list[Span]], subtitle: str) -> str:
    scale = (WIDTH - LEFT - 16) / max(map(length, traces.values()))
    parts, y = [f'<text x="16" y="22" fill="#59636e">{escape(subtitle)}</text>'], 52.0
    for title, spans in traces.items():
        parts.append(f'<text x="16" y="{y}" font-weight="bold">{title}: {length(spans):.0f} ms</text>')
        y += 8
        for kind, label in ("kernel", "kernels"), ("wait", "waiting"), ("transfer", "in flight"):
            parts.append(f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{label}</text>')
            lanes = [0.0]  # When each is free. Transfers that are in flight together lie below each other.
            boxes = []
            for start, end in ((start, end) for other, start, end in spans if other == kind):
                lane = next((i for i, free in enumerate(lanes) if free <= start or kind != "transfer"), len(lanes))
                lanes[lane : lane + 1] = [end]
                boxes.append((lane, start * scale, (end - start) * scale))
            height = max((ROW - 3) / len(lanes), 5)
            parts += [
                f'<rect x="{LEFT + x:.1f}" y="{y + lane * height:.1f}" width="{max(width - 0.4, 0.3):.1f}" '
                f'height="{height - 1:.1f}" fill="{COLOURS[kind]}"/>'
                for lane, x, width in boxes
                if width > 0.1
            ]
            y += height * len(lanes) + 3
        y += 26
    heading = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y - 14:.0f}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([heading, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="fsdp, data_parallel or tensor_parallel")
    parser.add_argument("image", type=Path, help="the SVG file to write")
    parser.add_argument("--rate", type=float, default=1000, help="of the link, in Mbit/s")
    two_hosts.add_folder_option(parser)
    parser.add_argument("--child", type=int, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    overlap = two_hosts.load(options.yardsticks / "overlap.py")
    if options.child:
        return serve(overlap, options.program, *options.child)
    traces = measure(overlap, sys.argv[1:], options.rate * 1e6 / 8)
    for title, spans in traces.items():
        totals = {kind: sum(end - start for other, start, end in spans if other == kind) for kind in COLOURS}
        print(f"{title}: {length(spans):.0f} ms; kernels {totals['kernel']:.0f}, waiting {totals['wait']:.0f}")
    subtitle = f"{options.program} on two hosts at {options.rate:.0f} Mbit/s; {machine.description()}"
    options.image.write_text(draw(traces, subtitle))


if __name__ == "__main__":
    main()
