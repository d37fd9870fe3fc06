"""Renders the self-contained HTML page on which a maintainer reviews suggestions."""

import dataclasses
import json
import string
from collections.abc import Sequence
from pathlib import Path

from keml_tf.taxonomy.suggestions import Suggestion
from keml_tf.taxonomy.taxonomy import Taxonomy

_TEMPLATE_DIRECTORY = Path(__file__).with_name("review_page_files")


def render_page(taxonomy: Taxonomy, suggestions: Sequence[Suggestion], title: str) -> str:
    """Returns the page. All user text is in one JSON block, which the script inserts as text."""
    content = {
        "title": title,
        "concepts": [
            [concept.id, concept.display_name, concept.alternative_labels, concept.definition]
            for concept in taxonomy.concepts.values()
        ],
        "links": taxonomy.links,
        "suggestions": [dataclasses.asdict(suggestion) for suggestion in suggestions],
    }
    page, style, script = (
        (_TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "page.js")
    )
    # Without "<", no label can close the script element or open a comment in it.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return string.Template(page).substitute(style=style, script=script, data=data)
