"""Fails on a dead relative link or anchor in a Markdown file, and on a page that the source names
but that does not exist."""

import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = re.compile(r"\.git|build(-.*)?|shared|__pycache__|\.pytest_cache")
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)\)")
# Outside a link, a page is named from the repository's root.
NAMED = re.compile(r"(?<![\w/.-])(?:docs/[\w-]+|(?:[\w-]+/)+README)\.md(?:#[\w-]+)?")


def project_files():
    for folder, folders, names in os.walk(ROOT):
        folders[:] = sorted(name for name in folders if not SKIPPED.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(names))


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def references(path):
    """Each one's text, and the folder that it starts from."""
    text = path.read_text(errors="replace")
    if path.suffix == ".md":
        yield from ((link, path.parent) for link in LINK.findall(FENCED.sub("", text)))
        text = LINK.sub("", text)
    yield from ((name, ROOT) for name in NAMED.findall(text))


def complaints(path):
    for reference, folder in references(path):
        name, _, anchor = reference.partition("#")
        target = folder / name if name else path
        if not target.exists():
            yield f"{path.relative_to(ROOT)}: {reference}: no such file"
        elif anchor and anchor not in anchors(target):
            yield f"{path.relative_to(ROOT)}: {reference}: no such heading"


def main():
    found = [complaint for path in project_files() for complaint in complaints(path)]
    print(*found, sep="\n", end="\n" * bool(found))
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
