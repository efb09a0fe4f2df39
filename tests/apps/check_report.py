"""check_report.py PAGE JSON: checks what a browser has made of the report of phases.cu."""

import collections
import html.parser
import json
import re
import sys
import urllib.parse
import xml.etree.ElementTree


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.figures = collections.Counter(), set(), {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags[tag] += 1
        assert "src" not in attributes and attributes.get("href", "data:").startswith("data:"), attributes
        if "download" in attributes:
            source = urllib.parse.unquote(attributes["href"].split(",", 1)[1])
            assert not re.search("NaN|Infinity|undefined", source), attributes["download"]
            self.figures[attributes["download"].removesuffix(".svg")] = xml.etree.ElementTree.fromstring(
                source
            )

    def handle_data(self, data):
        self.texts.add(data)


def texts_in(figure):
    return [node.text or "" for node in figure.findall("{*}text")]


def boxes_in(figure, colour):
    """The widths and heights of what is filled with it, but for the legend's small sample."""
    paths = " ".join(node.get("d") for node in figure.findall("{*}path") if node.get("fill") == colour)
    boxes = [
        (abs(float(width)), abs(float(height))) for width, height in re.findall(r"l(\S+) 0 0 (\S+)", paths)
    ]
    return [box for box in boxes if box[1] > 15]


page = Page(open(sys.argv[1], encoding="utf-8").read())
report = json.load(open(sys.argv[2], encoding="utf-8"))

assert page.tags["script"] == 3 and page.tags["img"] == 0, page.tags
for name in " ".join(report["command"]), report["command"][1], "increment<script<int> >":
    assert any(name in text for text in page.texts if len(text) < 200), name

curves = {
    f"{what}-by-{axis}" for what in ("time", "traffic") for axis in ("block_size", "rolling_size", "devices")
}
others = {"time", "traffic", "causes", "speed-up", "allocation-1-rolling", "allocation-1-batch"}
assert curves | others <= page.figures.keys(), page.figures.keys()
assert page.tags["svg"] == len(page.figures)
for name in "time", "time-by-devices", "speed-up", "allocation-1-batch":
    assert any("modelled" in text for text in texts_in(page.figures[name])), name
assert {"256 KiB", "2 MiB", "rolling", "batch"} <= set(texts_in(page.figures["time-by-block_size"]))

# Both protocols send the array, and in the phase only batch fetches it.
blue, orange = "#0072b2", "#e69f00"
sent, fetched = (
    [width for width, _ in boxes_in(page.figures["traffic"], colour)] for colour in (blue, orange)
)
assert sent[0] > 100 and fetched[0] == 0, (sent, fetched)
assert all(abs(width - sent[0]) < 1 for width in (sent[1], fetched[1])), (sent, fetched)
assert {"4 MiB", "8 MiB"} <= set(texts_in(page.figures["traffic"]))

# The host holds all of the array, and then each of two devices half of it.
whole, first, second = (
    max(height for _, height in boxes_in(page.figures["allocation-1-rolling"], colour))
    for colour in ("#777777", blue, orange)
)
assert first + second > whole - 1 and abs(first - second) < 1, (whole, first, second)
