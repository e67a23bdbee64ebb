"""Figures at a journal's widths, and the table for it."""

import io
import itertools
import re
import shutil
import subprocess

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from small_scenarios import RING, TRACKER, scenario

import fadenet
from fadenet import plot
from fadenet.report.latex import as_text
from fadenet.report.style import panels
from fadenet.verbs.run.figures.layout import NetworkMap

STEP = "estimators.ring.rule.step"
ASSUMED = "100% of the regressors are independent, at a cost of $5 or $6"
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture(scope="module")
def twelve():
    estimators = {
        f"Step {step:.3f}": {"strategy": "incremental", "rule": {"kind": "lms", "step": step}}
        for step in np.geomspace(0.004, 0.2, 12)
    }
    return fadenet.run(scenario(RING, {"estimators": estimators}))


def approximate(results):
    """As if the first estimator's theory were."""
    first = results.estimator == results.estimator[0]
    assumes = results.theory_assumes.astype(object).where(~first, ASSUMED)
    return results.assign(theory_assumes=assumes, theory_exact=results.theory_exact & ~first)


def labels_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line_of(ax, values):
    same = (x for x in ax.lines if np.shape(x.get_ydata()) == np.shape(values))
    (line,) = (x for x in same if np.allclose(np.asarray(x.get_ydata(), float), values))
    return line


def dashes(line):
    return line._unscaled_dash_pattern


@pytest.mark.parametrize(
    ("columns", "picas", "count"), [(1, 21, 1), (1, 21, 5), (1, 21, 12), (2, 43, 12)]
)
def test_all_fits_the_columns_and_the_legend_is_small(twelve, columns, picas, count):
    before = dict(matplotlib.rcParams.copy())
    with plot.journal(columns):
        ax = plot.learning_curves(approximate(twelve.isel(estimator=slice(count))), ax=panels()[0])
        ax.figure.draw_without_rendering()
        whole, legend = ax.figure.bbox, ax.get_legend().get_window_extent()
        drawn = ax.get_tightbbox()
    assert dict(matplotlib.rcParams.copy()) == before
    assert 12 * picas - 0.1 < 72.27 * ax.figure.get_figwidth() <= 12 * picas  # in points of TeX
    assert len(labels_of(ax)) >= count + 2
    assert legend.height < whole.height / 6 and ax.bbox.height > whole.height / 2
    assert whole.contains(*drawn.p0) and whole.contains(*drawn.p1)


def test_a_figure_of_ones_own_has_the_width_and_truetype_fonts(twelve):
    with matplotlib.rc_context({"font.size": 7}), plot.journal(columns=2):
        ax = plot.steady_state(twelve.isel(estimator=[0]), ax=Figure().subplots())
        ax.figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/MediaBox [ 0 0 514.008 " in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    assert ax.get_legend().get_texts()[0].get_fontsize() == 7  # the user's setting stays


@pytest.mark.parametrize("chosen", [[0], [5, 11], slice(None)], ids=["slow", "two", "all"])
def test_the_inset_magnifies_the_tail_and_covers_no_curve(twelve, chosen):
    results = twelve.isel(estimator=chosen)
    ax = plot.learning_curves(results, inset=True, ax=panels()[0])
    ax.figure.draw_without_rendering()
    (inset,), covered = ax.child_axes, ax.child_axes[0].get_tightbbox()
    assert inset.get_xlim() == (100, 199)
    best = 10 * np.log10(results.network_msd_curve[results.network_msd.argmin("estimator"), 100:])
    low, high = inset.get_ylim()
    assert line_of(inset, best) and low < best.min() < best.max() < high
    zoom = inset.bbox.height / (high - low) / (ax.bbox.height / np.ptp(ax.get_ylim()))
    assert zoom > 1.2 or chosen == [0]  # which is still falling
    for line in ax.lines:
        assert not covered.count_contains(ax.transData.transform(line.get_xydata()))


def test_nodes_are_counted_from_one_on_request(twelve):
    many = scenario(RING, {"network.nodes": 100, "model.noise_variance": 0.01})
    named = scenario(RING, {"network.nodes": ["0", "7", "a", "b"]})
    with plot.journal(first_node=1):
        few, spaced, own = (
            plot.steady_state(twelve, ax=panels()[0]),
            plot.profile(many, ax=panels()[0]),
            plot.profile(named, ax=panels()[0]),
        )
        discs = plot.topology(twelve, ax=panels()[0]).texts
        shares = plot.error_shares(fadenet.design(scenario(RING), only="shares"), ax=panels()[0])
    for shown in (few.get_xticklabels(), discs):
        assert [text.get_text() for text in shown] == ["1", "2", "3", "4"]
    numbers = [int(text.get_text()) for text in spaced.get_xticklabels()]
    assert numbers == (spaced.get_xticks() + 1).tolist() and numbers[:: len(numbers) - 1] == [
        1,
        100,
    ]
    assert [text.get_text() for text in own.get_xticklabels()] == ["0", "7", "a", "b"]
    assert shares.get_yticklabels()[0].get_text() == "node 4"  # the noisiest


def test_theory_has_one_style_and_an_approximation_another(twelve):
    swept = fadenet.sweep(scenario(RING), {STEP: [0.02, 0.05, 0.1]})
    design = fadenet.design(scenario(RING), only="step")
    curve = line_of(plot.step_range(design, panels()[0]), 10 * np.log10(design.step_msd_curve[0]))
    styles = {"exact": {dashes(curve)}, "approximate": set()}
    for (draw, results, name), kind in itertools.product(
        [
            (plot.steady_state, twelve.isel(estimator=[3]), "msd"),
            (plot.learning_curves, twelve.isel(estimator=[3]), "network_msd_curve"),
            (plot.sweep, swept, "network_msd"),
        ],
        styles,
    ):
        ax = draw(results if kind == "exact" else approximate(results), ax=panels()[0])
        theory, simulation = (
            line_of(ax, 10 * np.log10(results[x][0])) for x in (f"theory_{name}", name)
        )
        styles[kind].add(dashes(theory))
        assert simulation.get_linewidth() > theory.get_linewidth() or (
            simulation.get_zorder() > theory.get_zorder()
        )
        notes = " ".join(text.get_text() for text in ax.texts).replace("\n", " ").replace("\\", "")
        assert ("approx. theory" in labels_of(ax)) == (ASSUMED in notes) == (kind != "exact")
    (exact,), (rough,) = styles.values()
    assert exact != rough and exact[1] and rough[1]


def test_an_assumption_is_named_once_for_all_who_share_it(twelve):
    texts = ["x is 1; y is 2", "x is 1", ""]
    results = twelve.isel(estimator=[0, 1, 2]).assign_coords(estimator=["a", "b", "c"])
    results["theory_assumes"] = "estimator", texts
    (note,) = plot.steady_state(results, ax=panels()[0]).texts
    assert note.get_text().splitlines() == [
        "Approximate theory of a, b assumes that x is 1.",
        "Approximate theory of a assumes that y is 2.",
    ]
    cells = [row[1].rpartition("$")[2] for row in rows_of(fadenet.latex_table(results))]
    assert cells == [r"\textsuperscript{a,b}", r"\textsuperscript{a}", ""]


def test_a_heat_map_names_an_approximation():
    swept = fadenet.sweep(scenario(RING), {STEP: [0.02, 0.05], "links.loss": [0, 0.1]}, 2)
    ax = plot.heat_map(approximate(swept), ax=panels()[0])
    assert "approx. theory" in labels_of(ax)[0] and "independent" in ax.texts[0].get_text()


def test_the_figure_of_a_design_shows_every_estimator():
    others = {
        "estimators.sign": {
            "strategy": "incremental",
            "rule": {"kind": "sign-error-lms", "step": 0.01},
        },
        "estimators.rls": {"strategy": "isolated", "rule": {"kind": "rls", "forgetting": 0.8}},
    }
    design = fadenet.design(scenario(RING, others), only="step")
    ax = plot.step_range(design, panels()[0])
    assert [label.split()[0] for label in labels_of(ax)[:3]] == ["ring", "sign", "rls"]
    low, high = ax.get_ylim()
    shown = design.step_msd_curve[0], design.best_step_msd[1], design.improved_msd[2]
    for key, msd in zip(ax.get_legend().legend_handles, shown, strict=False):
        level, own = 10 * np.log10(msd.values), key.get_color()
        lines = [np.ravel(x.get_ydata()) for x in ax.lines if x.get_color() == own]
        assert any(np.isin(level, x).all() for x in lines) and low < level.min() < high


def test_a_grid_without_positions_is_laid_out_as_one():
    edges = [(k, k + 1) for k in range(12) if k % 4 < 3] + [(k, k + 4) for k in range(8)]
    network = {"network": {"nodes": 12, "edges": edges}, "model.noise_variance": 0.01}
    places = NetworkMap.of(scenario(RING, network)).places()
    apart = np.linalg.norm(places[:, None] - places, axis=2) + 9 * np.eye(12)
    assert {*map(tuple, np.argwhere(np.triu(apart < 1.4)).tolist())} == set(edges)
    assert apart.min() > 0.9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": 3}, "1 or 2"),
        ({"first_node": 2}, "first_node"),
        ({"labels": {"a": r"$\oops$"}}, "cannot set"),
    ],
)
def test_a_page_that_cannot_be_is_refused_at_once(options, words):
    with pytest.raises(fadenet.InputError, match=words):
        plot.journal(**options)


def rows_of(table):
    body = table.partition("\\midrule\n")[2].partition("\\bottomrule")[0]
    return [row.removesuffix(r" \\").split(" & ") for row in body.splitlines()]


def test_the_table_holds_the_networks_results(twelve):
    table = fadenet.latex_table(approximate(twelve), "emse", labels={"Step 0.200": r"$\mu$ & co"})
    rows = rows_of(table)
    assert (rows[0][0], rows[-1][0]) == ("Step 0.004", r"$\mu$ \& co")
    numbers = np.array([re.findall(r"-?[\d.]+", " ".join(row[1:])) for row in rows], float)
    levels = 10 * np.log10([twelve.theory_network_emse, twelve.network_emse])
    error = 4.343 * twelve.network_emse_stderr / twelve.network_emse
    np.testing.assert_allclose(numbers.T, [*levels, error, twelve.bits], atol=0.0051)
    assert [r"\textsuperscript{a}" in row[1] for row in rows] == [True] + [False] * 11
    assert re.search(r"\\textsuperscript\{a\}Approximate.*100\\% of the regressors", table)


def test_the_table_has_no_number_for_what_diverged():
    (row,) = rows_of(fadenet.latex_table(fadenet.run(scenario(RING, {STEP: 5.0})), "msd"))
    assert row[:3] == ["ring", "unstable", "diverged"]
    assert "NEES" in fadenet.latex_table(fadenet.simulate(scenario(TRACKER), curves=False))


@given(st.text())
def test_any_name_becomes_one_line_of_ascii_with_balanced_braces(name):
    spelt = as_text(name)
    bare = re.sub(r"\\[{}%&#_$]", "", spelt)
    assert spelt.isascii() and spelt.isprintable() and not set("%&#_") & set(bare)
    assert bare.count("{") == bare.count("}")


@needs_tex
def test_the_table_compiles_and_names_stay_text(twelve, tmp_path):
    (tmp_path / "secret.tex").write_text("LEAKED")
    legible = [r"\input{secret}", "[3pt] a", "*b", "5% & #1", "$x$ {", "a<b>c|d", "a--b", '"q"']
    names = [*legible, "^^41 ~_", "Müller, μ = ł", "台所 ð\n\n\x07", r"\\ \end{tabular}"]
    with plot.journal(2):
        table = fadenet.latex_table(approximate(twelve.assign_coords(estimator=names)))
    (tmp_path / "table.tex").write_text(table, encoding="ascii")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\pagestyle{empty}\hoffset-3cm\textwidth19cm"
        r"\begin{document}\begin{table}\centering\input{table}\end{table}\end{document}"
    )
    options = {"cwd": tmp_path, "capture_output": True, "encoding": "latin-1"}
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], **options
    )
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
    assert "secret" not in done.stdout  # where TeX names each file that it reads
    if shutil.which("pdftotext"):
        text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], **options).stdout
        assert [
            name for name in legible if name.replace(" ", "") not in text.replace(" ", "")
        ] == []


def test_a_sweep_s_table_has_the_rows_of_each_point():
    steps = [0.05, 0.1]
    results = fadenet.sweep(scenario(RING), {STEP: steps, "links.loss": [0, 0.5]})
    table = fadenet.latex_table(results, "msd", labels={STEP: r"$\mu$"})
    assert r"$\mu$ & loss & Estimator & Theory" in table and "{@{}lllrrr@{}}" in table
    for row, (step, loss) in zip(rows_of(table), itertools.product(steps, [0, 0.5]), strict=True):
        alone = fadenet.run(scenario(RING, {STEP: step, "links.loss": loss}))
        assert row == [f"{step:g}", f"{loss:g}", *rows_of(fadenet.latex_table(alone, "msd"))[0]]
    many = fadenet.sweep(scenario(RING), {STEP: np.linspace(0.01, 0.1, 61)}, only="theory")
    with pytest.raises(fadenet.InputError, match="61 rows"):
        fadenet.latex_table(many)


@pytest.mark.parametrize(("bits", "scale"), [(32, "linear"), (2, "log")])
def test_costs_far_apart_get_a_logarithmic_axis(bits, scale):
    ring = {"strategy": "incremental", "rule": {"kind": "lms", "step": 0.05}, "record": "traffic"}
    coarse = ring | {"links": {"quantiser": {"bits": bits, "range": 2}}}
    results = fadenet.simulate(scenario(RING, {"estimators": {"a": ring, "b": coarse}}))
    ax = plot.cost(results, ax=panels()[0])
    assert ax.get_xscale() == scale and ax.get_xlim()[1] > results.bits_curve.sum("iteration").max()
