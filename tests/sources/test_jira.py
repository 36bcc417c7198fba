import pytest

from jira_mock import TOKEN, local_jira, picture
from shiftline.context.images import images_of
from shiftline.doctor.sources import try_source
from shiftline.errors import ShiftlineError
from shiftline.sources.jira_text import markdown_of
from shiftline.sources.protocol import Access, open_source
from world import write


@pytest.fixture(params=["cloud", "data center"])
def jira(request, world):
    with local_jira(request.param == "cloud") as jira:
        world.keys(JIRA_TOKEN=TOKEN)
        world.configure(sources={"client": jira.settings()})
        yield jira


def doctor(world):
    return [found.text for found in try_source(world.line.vault, world.line._trees(), "client")]


def test_issues_arrive_once_with_their_pictures_and_later_changes_are_put_to_the_operator(world, jira):
    write(world.folder, {"jira.csv": "Summary,Issue key\nImported,SHOP-6\n"})
    world.line.memory.import_(world.folder / "jira.csv")
    jira.put(1, "Fix the cart", "It is empty.", **{"the cart.png": picture(), "log.txt": b"", "fake.png": b"<html>"})
    for number in range(2, 7):
        jira.put(number, f"Wish {number}", category="done" if number == 5 else "new")
    world.line.tick()
    assert [card.old_id for card in world.line.tickets()] == ["SHOP-6", "SHOP-1", "SHOP-2", "SHOP-3", "SHOP-4"]
    ticket = world.line.ticket("SHOP-1")
    assert (ticket.card.lane, ticket.source) == ("backlog", f"{jira.address}/browse/SHOP-1")
    assert ticket.note.body.startswith("> It is empty.\n>\n> Also attached in Jira: log.txt\n")
    assert "fake.png was left out" in ticket.note.body
    assert len(images_of(world.line.vault, [ticket], "", 10_000).attachments) == 1

    # An issue that only leaves the query is still followed.
    jira.unlisted = {"10001", "10002", "10003"}
    jira.put(2, "Wish 2", "Now in red.")
    jira.put(3, "Wish 3", category="done")
    del jira.issues["10004"]
    world.line.tick()
    assert [request.asks.title for request in world.line.inbox()] == [
        "“Wish 2” was edited at its source, client",
        "“Wish 3” was closed at its source, client",
        "“Wish 4” is no longer in its source, client",
    ]
    assert len(world.line.tickets()) == 5 and jira.comments == [] and world.model.asked == []


def test_an_expired_token_closes_nothing_and_a_rate_limit_is_waited_out(world, jira):
    jira.put(1, "Fix the cart")
    world.line.tick()
    jira.token = "a newer one"
    world.line.tick()
    assert world.line.inbox() == [] and "refuses the token in $JIRA_TOKEN" in world.said()

    jira.token, jira.refusals = TOKEN, [(429, {}, {"Retry-After": "600"})]
    world.line.tick()
    calls = len(jira.asked)
    world.line.tick()
    assert len(jira.asked) == calls and "rate limit" in world.said() and world.line.inbox() == []


def test_a_comment_is_posted_and_doctor_names_what_is_missing(world, jira):
    jira.put(1, "Fix the cart")
    world.configure(sources={"client": {"post_status": True}})
    assert doctor(world) == ["it lists 1 open item"] and jira.comments == []
    assert [found.text for found in world.line.doctor("source")] == ["it lists 1 open item"]
    source = open_source(Access("client", world.line.config(), world.line.vault, world.folder))
    source.post("10001", "Started.")
    source.post("10099", "It is gone.")
    assert jira.comments == [("SHOP-1", "Started.")]

    jira.put(1, "Fix the cart", **{"a.png": None})
    assert doctor(world)[1].endswith("gives a web page, which may be asking for a login")
    jira.rights = set()
    with pytest.raises(ShiftlineError, match="permission Browse Projects"):
        doctor(world)
    jira.rights = {"BROWSE_PROJECTS"}
    with pytest.raises(ShiftlineError, match="permission to comment"):
        source.post("10001", "Started.")
    with pytest.raises(ShiftlineError, match="permission Add Comments on SHOP-1"):
        doctor(world)
    jira.refusals = [(400, {"errorMessages": ["The value 'SHOP' does not exist."]}, {}), (503, b"", {})]
    for cause in (r"does not exist\. Check `query` .* Browse Projects", "answers 503"):
        with pytest.raises(ShiftlineError, match=cause):
            doctor(world)
    world.configure(sources={"client": {"token_env": "OTHER_TOKEN"}})
    with pytest.raises(ShiftlineError, match=r"token in \$OTHER_TOKEN"):
        doctor(world)
    world.configure(sources={"client": {"url": None}})
    with pytest.raises(ShiftlineError, match="Set `url`"):
        doctor(world)


def test_a_scoped_token_links_to_the_site_and_a_page_that_repeats_ends_the_search(world, monkeypatch):
    monkeypatch.setattr("shiftline.sources.kinds.jira._GATEWAY", "127.0.0.1")
    with local_jira(True) as jira:
        jira.put(1, "Fix the cart")
        world.keys(JIRA_TOKEN=TOKEN)
        world.configure(sources={"client": jira.settings()})
        (item,) = open_source(Access("client", world.line.config(), world.line.vault, world.folder)).items()
        jira.refusals = [(200, {"issues": [], "isLast": False, "nextPageToken": "at-0"}, {})] * 2
        with pytest.raises(ShiftlineError, match="with no end"):
            doctor(world)
    assert item.url == "https://acme.example/browse/SHOP-1"


def node(kind, *content, **attrs):
    children = [{"type": "text", "text": one} if isinstance(one, str) else one for one in content]
    return {"type": kind, "content": children, "attrs": attrs}


def test_a_document_keeps_its_words_and_its_structure():
    link = {"type": "text", "text": "the cart ", "marks": [{"type": "link", "attrs": {"href": "https://a.example"}}]}
    inner = node("bulletList", node("listItem", node("paragraph", "twice")))
    row = node("tableRow", node("tableCell", node("paragraph", "a|b")), node("tableCell", node("paragraph", "c")))
    document = node(
        "doc",
        node("heading", "Steps", level=2),
        node("paragraph", link, node("mention", text="@Ann"), node("hardBreak"), node("date", timestamp="86400000")),
        node("orderedList", node("listItem", node("paragraph", "Pay"), inner)),
        node("codeBlock", "x = '```'", language="python"),
        node("mediaSingle", node("media", alt="the cart.png")),
        node("table", row),
        node("somethingNew", node("paragraph", "Still here"), title="More"),
    )
    assert markdown_of(document).split("\n\n") == [
        "## Steps",
        "[the cart](https://a.example) @Ann\n1970-01-02",
        "1. Pay\n   \n   - twice",
        "````python\nx = '```'\n````",
        "![](the%20cart.png)",
        "| a\\|b | c |\n|---|---|",
        "More",
        "Still here",
    ]


def test_wiki_markup_is_converted_outside_code():
    text = (
        "h2. Steps\r\n# Open {{/cart}}\r\n#* [Pay|https://a.example]! Now!\r\n!a b.png|width=9!{code:sh}# h2. x{code}"
    )
    assert markdown_of(text) == (
        "## Steps\n1. Open `/cart`\n    - [Pay](https://a.example)! Now!\n![](a%20b.png)\n\n```sh\n# h2. x\n```"
    )
