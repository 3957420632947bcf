import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_relative_links_resolve_and_reach_every_page():
    manual_pages = set((ROOT / "docs").rglob("*.md"))
    broken_links, linked_files = [], set()
    for page in [*ROOT.glob("*.md"), *manual_pages]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_prose(page)):
            target = (page.parent / path).resolve() if path else page
            linked_files.add(target)
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.name}: {path}#{anchor}")
    assert broken_links == []
    assert manual_pages <= linked_files
