"""Draws what a terminal shows as a PNG or a moving GIF, cell by cell. Needs the DejaVu fonts."""

from PIL import Image, ImageDraw, ImageFont
from rich.color import Color
from rich.terminal_theme import DEFAULT_TERMINAL_THEME, MONOKAI
from wcwidth import wcwidth

from loopdeck.terminal.emulator import Emulator

CELL_W, CELL_H, MARGIN = 10, 20, 8
# The terminal's own ink, paper and sixteen colours.
DARK = (224, 224, 224), (18, 18, 18), MONOKAI
LIGHT = (30, 30, 30), (224, 224, 224), DEFAULT_TERMINAL_THEME


def _rgb(colour, default, theme):
    if isinstance(colour, int):
        return tuple(Color.from_ansi(colour).get_truecolor(theme))
    return colour or default


def _image(captured, cols, rows, palette):
    """`captured` is the output of `tmux capture-pane -p -e -N`."""
    emulator = Emulator(cols, rows)
    emulator.feed(captured.removesuffix("\n").replace("\n", "\r\n").encode())
    snapshot = emulator.snapshot()
    fonts = [ImageFont.truetype(name, 16.6) for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")]
    image = Image.new("RGB", (cols * CELL_W + 2 * MARGIN, rows * CELL_H + 2 * MARGIN), palette[1])
    pen = ImageDraw.Draw(image)
    for row in range(rows):
        x, y = MARGIN, MARGIN + row * CELL_H
        for span in snapshot.spans(row):
            ink, paper = _rgb(span.fg, palette[0], palette[2]), _rgb(span.bg, palette[1], palette[2])
            if span.reverse:
                ink, paper = paper, ink
            if span.dim:
                ink = tuple((2 * a + b) // 3 for a, b in zip(ink, paper, strict=True))
            for character in span.text:
                width = max(wcwidth(character), 0) * CELL_W
                pen.rectangle((x, y, x + width, y + CELL_H), fill=paper)
                if character != " ":
                    pen.text((x, y), character, font=fonts[span.bold], fill=ink)
                x += width
    return image


def draw(captured, cols, rows, path, palette=DARK):
    _image(captured, cols, rows, palette).quantize(255, dither=Image.Dither.NONE).save(path, optimize=True)


def animate(frames, cols, rows, path):
    """Each frame is a capture and the seconds for which it shows."""
    images = [_image(captured, cols, rows, DARK) for captured, _ in frames]
    # With one palette for all frames, each stores only the pixels that have changed.
    samples = images[:: max(len(images) // 12, 1)]
    strip = Image.new("RGB", (images[0].width, images[0].height * len(samples)))
    for place, image in enumerate(samples):
        strip.paste(image, (0, place * image.height))
    colours = strip.quantize(255)
    first, *rest = (image.quantize(palette=colours, dither=Image.Dither.NONE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=[1000 * seconds for _, seconds in frames], loop=0)
