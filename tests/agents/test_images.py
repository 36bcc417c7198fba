"""Images in tickets and in the product, as a model is sent them."""

import base64
from io import BytesIO

from PIL import Image

from shiftline.context.window import Window
from shiftline.demo.server import call
from shiftline.evidence.summary import not_verified
from shiftline.journal.results.develop import Work
from world import SUBMIT, WRITE, commit, write


def picture(colour, size=(40, 30), kind="PNG", mode="RGB", **options):
    Image.new(mode, size, colour).save(content := BytesIO(), kind, **options)
    return content.getvalue()


def sent(asked):
    parts = [part for message in asked.messages if type(message.get("content")) is list for part in message["content"]]
    addresses = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [Image.open(BytesIO(base64.b64decode(address.partition(",")[2]))) for address in addresses]


def test_a_tickets_images_reach_the_model_however_they_are_embedded(world, tmp_path):
    world.configure(models={"default": {"vision": True}})
    sideways = Image.Exif()
    sideways[0x0112] = 6
    files = {
        "tickets/shot one.png": picture("red"),
        "files/deep/Pasted image 1.PNG": picture((0, 0, 0, 0), mode="RGBA"),
        "files/photo.jpg": picture("black", (4000, 2000), "JPEG", exif=sideways),
        "files/cut.png": picture("red")[:50],
        ".hidden/private.png": picture("blue"),
    }
    write(world.vault, files)
    write(tmp_path, {"outside.png": picture("blue")})
    commit(world.product, {"logo.png": picture("lime")})
    body = (
        "![a](shot%20one.png) ![again](shot one.png) ![[pasted image 1.png|300]] <img src='/files/photo.jpg'>\n"
        "![](../files/cut.png) ![](../../outside.png) ![[private.png]] ![](https://pictures.invalid/a.png)"
        " `![](code.png)`"
    )
    request = world.build(call("read", path="logo.png"), WRITE, SUBMIT, body=body)

    images = sent(world.model.to("developer")[-1])
    assert [image.getpixel((0, 0)) for image in images] == [(255, 0, 0), (255, 255, 255), (0, 0, 0), (0, 255, 0)]
    assert images[2].size == (784, 1568) and len(sent(world.model.to("reviewer")[0])) == 3
    unseen = {image.name for image in request.merge.evidence.result(Work).unseen_images}
    assert unseen == {"../files/cut.png", "../../outside.png", "private.png", "https://pictures.invalid/a.png"}
    assert world.line.context("run-1").turns[-1].blocks["images"] == 3 * 260 + 1640


def test_the_agent_and_the_card_are_told_of_an_image_that_the_model_cannot_see(world):
    write(world.vault, {"shot.png": picture("red")})
    commit(world.product, {"logo.png": picture("lime")})
    request = world.build(call("read", path="logo.png"), WRITE, SUBMIT, body="![[shot.png]]")

    asked = world.model.to("developer")[-1]
    reason = "because openai/scripted is not known to take images"
    assert sent(asked) == [] and f"shot.png, {reason}" in asked.goal and reason in world.model.results()[0]
    assert ("shot.png", f"not seen by the developer, tester, reviewer, {reason}") in not_verified(
        request.merge.evidence
    )
    assert "look" not in str([tool["function"]["name"] for tool in asked.body["tools"]])


def test_an_image_counts_in_the_reservation_until_its_result_is_dropped():
    window = Window().after({"tools": [], "opening": [{"role": role, "content": "a"} for role in ("system", "user")]})
    result = {"role": "tool", "tool_call_id": "1", "content": "b", "images": [{"width": 1500, "height": 1000}]}
    shown = window.after({"message": result})
    assert shown.tokens > window.tokens + 2000 and shown.prompt("run-1", None).tokens() > 2000
    assert shown.after({"compaction": {"stubs": {"2": "[Dropped.]"}}}).tokens < window.tokens + 20
