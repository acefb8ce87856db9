"""One table of results, as text, Markdown, LaTeX and CSV. Labels stay text in each."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from polrr.evaluation.comparison import Row, paired_difference
from polrr.evaluation.metrics import Metric

LAYER_TITLES = {"transmission": "T", "reflection": "R"}
LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # After a line's closing \\, LaTeX would read these as its options.
    "[": "{[}",
    "*": "{*}",
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


@dataclass
class Column:
    # None in a column that belongs to no test set.
    test_set: str | None
    title: str
    texts: Sequence[str]
    # The CSV file's columns for it, by name, with every digit.
    values: dict[str, Sequence[object]]
    best: Sequence[int] = ()
    shown: bool = True


class Table:
    def __init__(self, rows: list[Row], reference: Row, test_sets: dict[str, str]) -> None:
        self.rows, self.reference, self.test_sets = rows, reference, test_sets
        seeds = [max(len(row.on(each).evals) for each in test_sets.values()) for row in rows]
        self.has_seeds = max(seeds) > 1
        labels = [row.label for row in rows]
        self.columns = [
            Column(None, "Method", labels, {"method": labels}),
            Column(None, "Seeds", list(map(str, seeds)), {"seeds": seeds}, shown=self.has_seeds),
            self._cost("parameters", "Parameters (M)", 1e6),
            self._cost("flops", "GFLOPs", 1e9),
        ]
        for name in test_sets:
            self.columns += [*self._scores(name), self._gain(name)]

    def _cost(self, key: str, title: str, unit: float) -> Column:
        first_set = next(iter(self.test_sets.values()))
        records = (next(iter(row.on(first_set).evals.values()), {}) for row in self.rows)
        values = [(record.get("cost") or {}).get(key) for record in records]
        texts = ["-" if value is None else f"{value / unit:.2f}" for value in values]
        return Column(None, title, texts, {key: values}, shown=any(values))

    def _scores(self, test_set: str) -> Iterator[Column]:
        rows = [row.on(self.test_sets[test_set]) for row in self.rows]
        tables = [record["metrics"] for row in rows for record in row.evals.values()]
        # A title tells LPIPS on one backbone from LPIPS on another.
        shared = {k: x for k, x in tables[0].items() if all(x == y.get(k) for y in tables)}
        for layer in LAYER_TITLES:
            for name, metric in shared.items():
                yield _score_column(test_set, rows, layer, name, Metric(**metric))

    def _gain(self, test_set: str) -> Column:
        *rows, reference = (x.on(self.test_sets[test_set]) for x in (*self.rows, self.reference))
        gains = [
            paired_difference(row, reference)
            if row.evals and reference.evals and row.label != reference.label
            else None
            for row in rows
        ]
        texts = ["{:+.2f} ({:+.2f} to {:+.2f})".format(*gain) if gain else "-" for gain in gains]
        parts = zip(*(gain or [None] * 3 for gain in gains), strict=True)
        values = zip(("gain", "gain_low", "gain_high"), parts, strict=True)
        return Column(test_set, "Gain (dB)", texts, dict(values))

    @property
    def caption(self) -> str:
        records = {x["test_set"]: x for row in self.rows for x in row.evals.values()}
        sets = [f"{records[key]['count']} images of {name}" for name, key in self.test_sets.items()]
        seeds = " Mean ± standard deviation over seeds." if self.has_seeds else ""
        has_flops = any(column.shown and "flops" in column.values for column in self.columns)
        flops = f" FLOPs are for the first image of {next(iter(self.test_sets))}." * has_flops
        return (
            f"{' and '.join(sets)}, {self.reference.first[1]['protocol']} protocol.{seeds}{flops}"
            f" Gain is in T's PSNR over {self.reference.label}, with a 95% paired bootstrap"
            " interval."
        )

    def cells(self, escape: Callable[[str], str] = str, bold: str = "{}") -> list[list[str]]:
        """The header and the rows. `bold` is a format for each column's best figure."""
        columns = []
        for column in self._shown:
            texts = [escape(" ".join(text.split())) for text in column.texts]
            marked = (bold.format(x) if i in column.best else x for i, x in enumerate(texts))
            columns.append([escape(self._titled(column, column.title)), *marked])
        return [list(line) for line in zip(*columns, strict=True)]

    def csv_rows(self) -> list[list[object]]:
        columns = (
            [self._titled(column, name), *values]
            for column in self.columns
            for name, values in column.values.items()
        )
        return [list(line) for line in zip(*columns, strict=True)]

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", text)

        header, *body = self.cells(escape, "**{}**")
        lines = [header, ["---"] * len(header), *body]
        return (
            "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{escape(self.caption)}\n"
        )

    def latex(self) -> str:
        def escape(text: str) -> str:
            return " ".join(text.split()).translate(str.maketrans(LATEX_WORDS))

        header = [[escape(column.title) for column in self._shown]]
        if len(self.test_sets) > 1:
            spans = groupby(column.test_set or "" for column in self._shown)
            span = r"\multicolumn{{{}}}{{c}}{{{}}}".format
            header.insert(0, [span(len(list(group)), escape(name)) for name, group in spans])
        body = self.cells(escape, r"\textbf{{{}}}")[1:]
        lines = [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table*}",
            r"\centering",
            rf"\begin{{tabular}}{{l{'c' * (len(self._shown) - 1)}}}",
            r"\toprule",
            *(" & ".join(line) + r" \\" for line in header),
            r"\midrule",
            *(" & ".join(line) + r" \\" for line in body),
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{escape(self.caption)}}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    @property
    def _shown(self) -> list[Column]:
        return [column for column in self.columns if column.shown]

    def _titled(self, column: Column, title: str) -> str:
        is_ambiguous = column.test_set and len(self.test_sets) > 1
        return f"{column.test_set}: {title}" if is_ambiguous else title


def _score_column(test_set: str, rows: list[Row], layer: str, name: str, metric: Metric) -> Column:
    """Each row's mean and, given several seeds, their standard deviation."""
    scores = [row.scores(layer, name) for row in rows]
    means = [None if x is None else float(x.mean()) for x in scores]
    spreads = [None if x is None or len(x) < 2 else float(x.mean(1).std(ddof=1)) for x in scores]
    texts = [
        " ± ".join(f"{x:.{metric.digits}f}" for x in pair if x is not None) or "-"
        for pair in zip(means, spreads, strict=True)
    ]
    rounded = {i: round(mean, metric.digits) for i, mean in enumerate(means) if mean is not None}
    top = (max if metric.higher_is_better else min)(rounded.values(), default=None)
    direction = "" if metric.higher_is_better else " (lower is better)"
    return Column(
        test_set,
        f"{LAYER_TITLES[layer]} {metric.title}{direction}",
        texts,
        {f"{layer}_{name}": means, f"{layer}_{name}_std": spreads},
        best=[index for index, mean in rounded.items() if mean == top],
        shown=bool(rounded),
    )


def aligned(cells: list[list[str]]) -> str:
    """For a terminal."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    padded = (
        (cell.ljust(width) for cell, width in zip(line, widths, strict=True)) for line in cells
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)
