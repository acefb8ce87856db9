"""The files of an eval folder."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from polrr.evaluation.pictures import LARGEST_ERROR, PANEL_TITLES
from polrr.evaluation.scoring import LAYERS
from polrr.utils.files import write_csv, write_json, write_text

REPORT_FILES = ("metrics.json", "per_image.csv", "report.html")


def picture_path(folder: Path, name: str) -> Path:
    return folder / "pictures" / f"{name}.png"


def inset_path(folder: Path, name: str) -> Path:
    return folder / "insets" / f"{name}.png"


def write_report(folder: Path, metrics: dict[str, Any]) -> None:
    columns = [(layer, metric) for layer in LAYERS for metric in metrics["metrics"]]
    rows = [
        [name, *((scores[layer] or {}).get(metric) for layer, metric in columns)]
        for name, scores in metrics["per_image"].items()
    ]
    write_csv(folder / "per_image.csv", [["name", *map("_".join, columns)], *rows])
    write_text(folder / "report.html", _page(folder, metrics))
    write_json(folder / "metrics.json", metrics)


def _page(folder: Path, metrics: dict[str, Any]) -> str:
    per_image = metrics["per_image"]
    ranked = sorted(per_image, key=lambda name: -per_image[name]["transmission"]["psnr"])
    chosen = {"Best": ranked[0], "Median": ranked[len(ranked) // 2], "Worst": ranked[-1]}
    examples = [
        (rank, name, base64.b64encode(picture_path(folder, name).read_bytes()).decode())
        for rank, name in chosen.items()
    ]
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True).render(
        metrics, examples=examples, titles=PANEL_TITLES, largest_error=LARGEST_ERROR
    )
