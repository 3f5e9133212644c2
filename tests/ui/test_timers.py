from textual.app import App

from loopdeck.ui.timers import Reminder
from tests.support import eventually


async def test_a_reminder_rings_once_whatever_its_delay_and_can_then_be_set_again():
    rings = []
    async with (app := App()).run_test():
        reminder = Reminder(app.screen, lambda: rings.append(True))
        for count, delay_s in enumerate((0, 1e-9, 0.01), 1):
            reminder.set(delay_s)
            reminder.set(delay_s)
            await eventually(lambda count=count: len(rings) >= count)
            assert len(rings) == count
