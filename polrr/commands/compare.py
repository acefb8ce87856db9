"""`compare`: one table, and a sheet of pictures, from several evals."""

import logging
from dataclasses import dataclass
from pathlib import Path

import hydra

from polrr.camera.images import write_png
from polrr.commands.arguments import matching
from polrr.commands.job import job
from polrr.evaluation.comparison import find_row, named_rows, read_rows, shared_test_sets
from polrr.evaluation.sheet import picture_sheet
from polrr.evaluation.tables import Table, aligned
from polrr.utils.errors import require
from polrr.utils.files import output_folder, refuse_existing, write_csv, write_text

log = logging.getLogger(__name__)


@dataclass
class Config:
    evals: list[str]
    rows: dict[str, str]
    against: str | None
    pictures: int
    images: list[str]
    output: str | None

    def __post_init__(self) -> None:
        require(bool(self.evals), "evals", self.evals, "folders that eval wrote")
        require(self.pictures >= 0, "pictures", self.pictures, "0 or more")


@hydra.main(config_name="compare")
@job(Config)
def main(config: Config) -> None:
    rows = read_rows([Path(folder) for each in config.evals for folder in matching(each)])
    if config.rows:
        rows = named_rows(rows, config.rows)
    reference = next((row for row in rows if not row.is_input), rows[0])
    if config.against:
        reference = find_row(rows, "against", config.against)
    test_sets = shared_test_sets(rows)
    table, pictures = Table(rows, reference, test_sets), None
    if config.pictures or config.images:
        pictures = picture_sheet(rows, test_sets.values(), config.pictures, config.images)

    output = output_folder(config.output, "compare")
    refuse_existing(output / name for name in ("table.md", "table.tex", "table.csv", "sheet.png"))
    write_text(output / "table.md", table.markdown())
    write_text(output / "table.tex", table.latex())
    write_csv(output / "table.csv", table.csv_rows())
    if pictures is not None:
        write_png(output / "sheet.png", pictures)
    log.info(
        f"{aligned(table.cells())}\n\n{table.caption}\nMarkdown, LaTeX and CSV are in {output}."
    )
