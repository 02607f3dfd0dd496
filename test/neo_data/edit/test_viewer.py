"""Editing in a real browser, and what the server refuses."""

import threading
from contextlib import contextmanager
from urllib.parse import urljoin

import httpx
import pytest
from playwright.sync_api import expect

from neo_data.reading.catalog import Catalog
from neo_data.view.server import open_server
from neo_data.view.site import Site
from support.browser import CHROMIUM, chromium
from support.converted import digests, neo
from support.edited import records, seeds

expect.set_options(timeout=60_000)


@contextmanager
def served(root, edits=True):
    server, address = open_server(Site([Catalog(root)], None, edits), "127.0.0.1", 0)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield address
    finally:
        server.shutdown()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_an_episode_is_relabelled_deleted_and_restored(root):
    with served(root) as address, chromium() as browser:
        page = browser.new_page()
        page.goto(f"{address}#episode=0/3")
        page.get_by_text("Edit", exact=True).click()
        page.get_by_label("task").fill("")
        page.get_by_label("task").press_sequentially("<b>a b</b>")
        page.get_by_label("verdict").select_option("reject")
        neo("edit", root, "delete", 0)  # The page's episode 3 is now episode 2.
        page.get_by_role("button", name="Save").click()
        expect(page.locator("h1")).to_have_text("<b>a b</b>")
        expect(page.locator("#finding-list")).to_contain_text("is labelled 'verdict: reject'")
        assert [record["task"] for record in records(root)][1:3] == ["task 1", "<b>a b</b>"]
        page.get_by_role("button", name="Delete").click()
        expect(page.locator("h1")).to_have_text("task 2")
        assert seeds(root) == [1, 2, 4]
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("h1")).to_have_text("<b>a b</b>")
        page.get_by_text("All episodes").click()
        page.get_by_role("button", name="Restore").click()
        expect(page.locator("h1")).to_have_text("task 0")
    assert seeds(root) == [0, 1, 2, 3, 4]


def test_only_the_page_itself_may_edit(root):
    before, request = (
        digests(root),
        {"action": "delete", "hash": records(root)[0]["source"]["hash"]},
    )

    def post(address, path="edit/0", origin=None, **body):
        headers = {"Origin": origin or urljoin(address, "/")[:-1]}
        return httpx.post(urljoin(address, path), headers=headers, trust_env=False, **body)

    with served(root) as address:
        assert post(address, "/edit/0", json=request).status_code == 404
        assert post(address, origin="http://127.0.0.1:1", json=request).status_code == 403
        assert post(address, origin="null", json=request).status_code == 403
        assert post(address, data=request).status_code == 415
        assert "reload the page" in post(address, json=request | {"hash": "0"}).json()["error"]
        assert httpx.get(address, trust_env=False).headers["X-Frame-Options"] == "DENY"
    with served(root, edits=False) as address:
        assert post(address, json=request).status_code == 403
    assert digests(root) == before
