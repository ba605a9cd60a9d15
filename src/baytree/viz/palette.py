"""Colours. The first of each set stay apart under the common kinds of colour blindness."""

from colorsys import hls_to_rgb

# Okabe and Ito's set.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, "#f0e442", "#777777")
GREYS = ("#404040", "#707070", "#a8a8a8", "#d0d0d0")
INK, FAINT = "#333333", "#bbbbbb"
# For the likeliest symbols in turn, and pale enough to write on.
RANK_COLOURS = ("#8fc1e3", "#b3d5ec", "#cfe4f3", "#e4f0f9")
# From low to high: ColorBrewer's blue to red.
NUMBER_COLOURS = ("#2166ac", "#67a9cf", "#d1e5f0", "#f7f7f7", "#fddbc7", "#ef8a62", "#b2182b")
# Paul Tol's muted set and more, unlike both the clusters' colours and the numbers'.
CATEGORY_COLOURS = (
    *("#ddcc77", "#117733", "#aa4499", "#44aa99", "#332288", "#999933", "#ccbbff", "#664411"),
    *("#aaee88", "#882255", "#ff77dd", "#114455", "#ffee33", "#7755ee", "#bb8855", "#66ffee"),
)

# Yellow lines are faint, and grey ones look uncut.
_FIRST_CLUSTERS = (*COLOURS[:6], "#6a3d9a", "#8c510a", "#8a9a00", "#e7298a")
_GOLDEN = (5**0.5 - 1) / 2


def cluster_colours(count: int) -> list[str]:
    """A different colour for each cluster. Later ones step round the hues by the golden angle."""
    colours, step = dict.fromkeys(_FIRST_CLUSTERS[:count]), 0
    while len(colours) < count:
        step += 1
        lightness, saturation = 0.25 + 0.3 * (step * 2**0.5 % 1), 0.8 - 0.4 * (step * 3**0.5 % 1)
        parts = hls_to_rgb(step * _GOLDEN % 1, lightness, saturation)
        colours["#" + bytes(round(255 * part) for part in parts).hex()] = None
    return list(colours)


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on this colour."""
    return "white" if int(colour[3:5], 16) < 128 else "black"
