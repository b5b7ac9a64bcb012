"""Pages whose answers come late, or in another order than they were asked for."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.builders import incident
from tests.system.conftest import eventually, upload


@pytest.fixture
def page(new_page):
    page = new_page()
    upload(page, incident("router-selector"))
    page.get_by_role("link", name="shop/router-1-deploy").click()
    expect(page.get_by_role("button", name="Share")).to_be_visible()
    page.wait_for_load_state()
    return page


@contextmanager
def answered_late(page, control):
    """Clicks the control. The server answers at once, but the page has that answer only after the block."""
    held = []

    def hold_the_first(route):
        if held or route.request.resource_type != "xhr":
            route.continue_()
        else:
            held.append((route, route.fetch()))

    page.route("**/*", hold_the_first)
    control.click()
    eventually(lambda: page.wait_for_timeout(10) or held)
    yield
    route, response = held[0]
    route.fulfill(response=response)
    expect(page.locator(".htmx-request")).to_have_count(0)
    page.wait_for_timeout(200)


def test_a_late_list_neither_hides_a_new_link_nor_restores_a_revoked_one(page):
    share, link = page.get_by_role("button", name="Share"), page.get_by_label("Link to shop/router-1-deploy")
    with answered_late(page, share):
        page.get_by_role("button", name="Create link").click()
        expect(link).to_be_visible()
    assert link.count() == 1

    page.keyboard.press("Escape")
    with answered_late(page, share):
        page.get_by_role("button", name="Revoke").click()
        expect(link).to_have_count(0)
    assert link.count() == 0


def test_a_link_that_took_long_to_make_is_shown(page):
    share = page.get_by_role("button", name="Share")
    share.click()
    expect(page.locator(".htmx-request")).to_have_count(0)
    with answered_late(page, page.get_by_role("button", name="Create link")):
        page.keyboard.press("Escape")
        share.click()
        expect(page.locator(".links li")).to_have_count(1)
    assert page.locator(".links .new").count() == 1


def test_a_page_that_was_cut_off_learns_that_its_link_is_revoked(page, new_page):
    page.get_by_role("button", name="Share").click()
    page.get_by_role("button", name="Create link").click()
    colleague, sockets = new_page(), []
    colleague.route_web_socket("**/ws/**", lambda socket: sockets.append(socket))
    colleague.goto(page.get_by_label("Link to shop/router-1-deploy").input_value())
    eventually(lambda: colleague.wait_for_timeout(10) or sockets)
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    sockets[0].connect_to_server()
    expect(colleague.get_by_text("This link does not open anything")).to_be_visible()


def test_the_cell_clicked_last_is_the_one_that_stays_open(page):
    with answered_late(page, page.get_by_label("Selector on master-1")):
        page.get_by_label("Cordon on master-1").click()
        expect(page.locator("#evidence")).to_contain_text("Cordon on master-1")
        address = page.url
    assert ("Cordon on master-1" in page.locator("#evidence").inner_text(), page.url) == (True, address)


def test_steps_added_in_a_hurry_are_all_kept_in_order(page):
    page.get_by_role("link", name="How many fit?").click()
    page.wait_for_url(lambda url: "/simulate" in url)
    with answered_late(page, page.get_by_role("button", name="Cordon a node", exact=True)):
        page.get_by_role("button", name="Lose a node").click()
        page.get_by_role("button", name="Cordon a node", exact=True).click()
    expect(page.locator("#steps h3")).to_have_text(["1 Cordon a node", "2 Lose a node", "3 Cordon a node"])
