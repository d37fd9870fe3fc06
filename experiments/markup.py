"""Formats scores, and tables that are given as rows of cells under a header."""

import csv
import io
import re
import statistics
from collections.abc import Mapping, Sequence

type Rows = Sequence[Sequence[str]]

NOT_RUN = "not run"
_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "±": r"$\pm$",
}


def format_score(value: float, dataset: str, sign: str = "") -> str:
    """Formats a score as the papers do: SemEval's in percent, and others as .691."""
    if dataset == "semeval":
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign}.3f}".replace("0.", ".")


def format_mean_and_spread(values: Sequence[float], dataset: str) -> str:
    """Returns the mean, with the standard deviation if there are several values."""
    if not values:
        return ""
    spread = f" ± {format_score(statistics.stdev(values), dataset)}" if len(values) > 1 else ""
    return format_score(statistics.mean(values), dataset) + spread


def format_markdown(rows: Rows) -> str:
    """Returns a Markdown table, without padding."""
    header, *body = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def format_csv(rows: Rows) -> str:
    """Returns CSV text, without a final line break."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().rstrip("\n")


def format_latex(rows: Rows) -> str:
    """Returns a LaTeX `tabular` environment with escaped cells."""
    escapes = str.maketrans(_LATEX_ESCAPES)
    header, *body = [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows]
    begin = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


FORMATS = {"md": format_markdown, "csv": format_csv, "tex": format_latex}


def replace_tables(page: str, tables: Mapping[str, Rows]) -> str:
    """Returns `page` with the table after each `<!-- table NAME -->` replaced."""
    return re.sub(
        r"<!-- table (\S+) -->\n(?:\|.*\n)*",
        lambda match: f"<!-- table {match[1]} -->\n{format_markdown(tables[match[1]])}\n",
        page,
    )
