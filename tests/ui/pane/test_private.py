"""Fails when the private parts of Textual or Rich that panes lean on have changed."""

import re
from pathlib import Path

from textual import events
from textual.app import App
from textual.content import Content
from textual.drivers.headless_driver import HeadlessDriver
from textual.geometry import Region
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from loopdeck.ui import pane
from loopdeck.ui.pane import private
from tests.support import eventually
from tests.ui.pane.host_app import HostApp


def test_keys_and_mouse_reports_are_parsed():
    names = {"\x1b": "escape", "\x1b[Z": "shift+tab", "\x1b[13;2u": "shift+enter", "\x1bx": "alt+x", "y": "y"}
    assert {key: private.parse_key(key)[0].key for key in names} == names
    press = private.MouseParser().parse("\x1b[<0;3;4M")
    assert (type(press), press.x, press.y, press.button) == (events.MouseDown, 2, 3, 1)


async def test_the_driver_the_colour_system_and_what_covers_a_widget_can_be_reached():
    app = HostApp(None)
    async with app.run_test(size=(42, 13), notifications=True) as pilot:
        assert isinstance(private.driver_of(app), HeadlessDriver)
        private.render_in_true_colour(app)
        assert app.console.color_system == "truecolor"
        exposure = private.VisibleRegion(app.pane)
        await eventually(lambda: exposure.region(app.screen) == Region(1, 2, 40, 10))
        await pilot.press("o")
        await eventually(lambda: exposure.region(app.screen) is None)
        await pilot.press("o")
        await eventually(lambda: exposure.region(app.screen))
        app.notify("a toast")
        await eventually(lambda: exposure.region(app.screen) is None)
        app.clear_notifications()
        await eventually(lambda: exposure.region(app.screen))


async def test_one_row_of_a_scrolled_list_is_replaced_on_the_screen():
    rows = OptionList(*(Option(Content(f"row {number}"), id=str(number)) for number in range(30)))
    rows.styles.text_wrap = "nowrap"

    def shown():
        return [strip.text.strip("▊▎ ").split("  ")[0] for strip in rows.render_lines(rows.outer_size.region)]

    async with App().run_test(size=(30, 8)) as pilot:
        await pilot.app.mount(rows)
        await eventually(lambda: "row 0" in shown())
        rows.highlighted = 20
        await eventually(lambda: "row 19" in shown(), shown)
        before = shown()
        private.replace_row(rows, "19", Content("changed"))
        assert shown() == ["changed" if text == "row 19" else text for text in before]


def test_no_other_module_of_the_pane_reaches_inside():
    reaching = re.compile(r"(?<!self)(?<!super\(\))\._(?!replace)[a-z]")
    modules = Path(pane.__file__).parent.glob("*.py")
    assert [path.name for path in modules if reaching.search(path.read_text("utf-8"))] == ["private.py"]
