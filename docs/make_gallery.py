"""Draws the figures of the gallery and the README: python docs/make_gallery.py [NAME…]"""

import re
import sys
from functools import partial
from pathlib import Path

import fadenet
from fadenet import plot

FOLDER = Path(__file__).with_name("figures")
EXAMPLES = Path(fadenet.__file__).with_name("examples")
CURVES = """multitask noisy_regressors asynchronous logistic graph_signal alpha_stable sparse_echo
    variable_step exact_diffusion push_sum rounds shared_readings federated attacks schedule"""
FIGURES = dict.fromkeys(CURVES.split(), plot.learning_curves) | {
    "detection": partial(plot.curve, name="error_rate"),
    "random_features": partial(plot.learning_curves, metric="emse"),
    "compression": plot.cost,
    "silence": partial(plot.cost, unit="energy"),
    "complex_gains": plot.sweep,
    "mobility": plot.sweep,
}


def draw(name):
    if name == "readme":
        readme = (FOLDER.parents[1] / "README.md").read_text(encoding="utf-8")
        exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {"__name__": "__main__"})
    else:
        FIGURES[name](fadenet.run(fadenet.load(EXAMPLES / f"{name}.toml")))


if __name__ == "__main__":
    from matplotlib import pyplot
    from PIL import Image

    for name in sys.argv[1:] or [*FIGURES, "readme"]:
        draw(name)
        path = FOLDER / f"{name}.png"
        pyplot.savefig(path, dpi=110)
        # A palette makes the file under half the size.
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
        pyplot.close()
