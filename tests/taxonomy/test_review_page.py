import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from keml_tf.taxonomy import commands
from keml_tf.taxonomy.reading import read_taxonomy

MARKUP_TERM = "</script><!--<img src=x>$script tree"


@pytest.fixture(scope="module")
def browser():
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable_path is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        is_root = os.geteuid() == 0  # Chromium refuses its sandbox to root
        yield playwright.chromium.launch(
            executable_path=executable_path, chromium_sandbox=not is_root
        )


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens `review.html`, and fails the test on a script error or on any other request."""
    page, errors, urls = browser.new_page(), [], set()
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: urls.add(request.url))
    url = (tmp_path / "review.html").as_uri()

    def open_review():
        page.goto(url)
        return page

    yield open_review
    page.close()
    assert errors == []
    assert urls == {url}


def save_decisions(page, directory):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save decisions").click()
    download.value.save_as(directory / "decisions.json")
    return directory / "decisions.json"


def get_card(page, term):
    return page.locator("article", has=page.locator("h3", has_text=term))


def test_placement_is_reviewed_and_applied(model, thesaurus_path, write_file, tmp_path, open_page):
    terms_path = write_file("terms.txt", f"{MARKUP_TERM}\nelm tree\nfast food\nwoody plant\n")
    commands.run_place(
        lambda _: model, thesaurus_path, terms_path, tmp_path / "review.html", top_k=1
    )
    page = open_page()
    expect(page.locator("h3").first).to_have_text(MARKUP_TERM)
    get_card(page, MARKUP_TERM).get_by_role("button", name="Accept").click()
    get_card(page, "elm tree").get_by_role("button", name="Reject").click()
    expect(page.get_by_role("status")).to_have_text("1 accepted, 1 rejected, 1 undecided")
    expect(get_card(page, "woody plant")).to_contain_text("Is already under plant")
    decisions_path = save_decisions(page, tmp_path)

    commands.run_apply(thesaurus_path, decisions_path, tmp_path / "new.ttl")
    before, after = read_taxonomy(thesaurus_path), read_taxonomy(tmp_path / "new.ttl")
    ((child_id, parent_id),) = set(after.links) - set(before.links)
    assert after.concepts[child_id].label == MARKUP_TERM
    assert parent_id == "https://example.org/tree"

    page = open_page()
    page.locator("#load-file").set_input_files(decisions_path)
    expect(page.get_by_role("status")).to_have_text("1 accepted, 1 rejected, 1 undecided")

    tree_labels = page.locator("#tree .text")
    page.get_by_role("button", name="Collapse all").click()
    expect(tree_labels).to_have_text(["food (2)", "plant (2)"])
    page.get_by_role("button", name="Children of plant").click()
    expect(tree_labels).to_have_text(["food (2)", "plant (2)", "herb", "tree (1)"])
    page.get_by_role("searchbox").fill("WOODY")
    expect(tree_labels).to_have_text(["plant (2)", "tree (1)"])
    page.get_by_role("button", name="Children of tree").click()
    expect(page.locator("#tree .proposed .text").first).to_have_text(f"+ {MARKUP_TERM}")
    expect(page.locator("img")).to_have_count(0)


def test_cycle_is_shown_and_repaired(model, write_file, tmp_path, open_page):
    taxonomy_path = write_file("a.csv", "child,parent\nhen,egg\negg,hen\n")
    commands.run_audit(lambda _: model, taxonomy_path, tmp_path / "review.html")
    page = open_page()
    expect(page.locator("#tree .text")).to_have_count(2)
    get_card(page, "hen").get_by_role("button", name="Accept").click()
    commands.run_apply(taxonomy_path, save_decisions(page, tmp_path), tmp_path / "new.csv")
    assert read_taxonomy(tmp_path / "new.csv").links == (("egg", "hen"),)


def test_rejected_induced_link_keeps_its_term(model, write_file, tmp_path, open_page):
    terms_path = write_file("terms.txt", "oak tree\nquartz\n")
    commands.run_induce(lambda _: model, terms_path, tmp_path / "review.html", root="tree")
    page = open_page()
    get_card(page, "quartz").get_by_role("button", name="Reject").click()
    commands.run_apply(None, save_decisions(page, tmp_path), tmp_path / "new.csv")
    taxonomy = read_taxonomy(tmp_path / "new.csv")
    assert taxonomy.links == (("oak tree", "tree"),)
    assert set(taxonomy.top_concept_ids) == {"tree", "quartz"}
