import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from small_scenarios import FIELD, RING, TRACKER, scenario

import fadenet
from fadenet import plot
from fadenet.report.series import thinned
from fadenet.report.style import panels
from fadenet.verbs.run.figures.tracking import Run


@pytest.fixture(scope="module")
def ring():
    return fadenet.run(scenario(RING, {"links.noise_variance": 0.001}))


@pytest.fixture
def ax():
    before = dict(matplotlib.rcParams.copy())
    yield (ax := Figure().subplots())
    ax.figure.draw_without_rendering()
    assert dict(matplotlib.rcParams.copy()) == before


def shows(ax, values):
    lines = [np.asarray(line.get_ydata(), float) for line in ax.lines]
    return any(y.shape == np.shape(values) and np.allclose(y, values) for y in lines)


def test_steady_state(ring, ax):
    assert plot.steady_state(ring, "emse", ax=ax) is ax
    assert shows(ax, 10 * np.log10(ring.emse[0])) and shows(ax, 10 * np.log10(ring.theory_emse[0]))
    (bars,) = ax.collections
    tops = np.array(bars.get_segments())[:, 1, 1]
    np.testing.assert_allclose(tops, 10 * np.log10(ring.emse[0] + 1.96 * ring.emse_stderr[0]))


def test_learning_curves_of_a_selection(ring, ax):
    plot.learning_curves(ring.sel(estimator="ring", iteration=slice(50)), node=2, ax=ax)
    for name in ("msd_curve", "theory_msd_curve"):
        assert shows(ax, 10 * np.log10(ring[name][0, :51, 2]))


@pytest.mark.parametrize(
    ("quantity", "values"),
    [("noise", [0.01, 0.02, 0.03, 0.04]), ("link_noise", [1e-3] * 4), ("regressor_power", [2] * 4)],
)
def test_profiles(ring, ax, quantity, values):
    assert shows(plot.profile(ring, quantity, ax=ax), values)


def test_communication(ring, ax):
    (point, *_) = plot.communication(ring, unit="numbers", ax=ax).lines
    np.testing.assert_allclose(point.get_xydata(), [[4 * 2, 10 * np.log10(ring.network_msd[0])]])


def test_topology_is_at_the_positions(ax):
    (nodes,) = plot.topology(scenario(TRACKER), ax=ax).collections
    np.testing.assert_array_equal(nodes.get_offsets(), [[0, 0], [4, 0], [4, 3]])
    assert np.isnan(ax.lines[0].get_xdata()).sum() == 2  # a gap after each link


def test_tracks_have_95_percent_ellipses(ax):
    plot.tracks(scenario(TRACKER), node=1, ax=ax)
    run = fadenet.sample(scenario(TRACKER)).sel(node=1, estimator="filter")
    assert shows(ax, run.truth[:100, 1]) and shows(ax, run.estimate[:100, 1])
    offsets = ax.patches[-1].get_xy() - run.estimate.values[99]
    squares = (offsets @ np.linalg.inv(run.covariance.values[99]) * offsets).sum(axis=1)
    np.testing.assert_allclose(squares, 5.991, rtol=1e-3)


def test_consistency_and_the_bound(ax):
    results = fadenet.run(scenario(TRACKER))
    assert shows(plot.consistency(results, ax=ax), results.network_nees_curve[0] / 2)
    bound = 10 * np.log10(results.theory_bound_curve[0])
    assert shows(plot.learning_curves(results, ax=Figure().subplots()), bound)


@pytest.mark.parametrize("draw", [plot.steady_state, plot.learning_curves, plot.communication])
def test_awkward_names_and_diverged_runs_leave_the_data_readable(draw):
    estimators = {
        rf"_$\oops^{k}$": {"strategy": "incremental", "rule": {"kind": "lms", "step": step}}
        for k, step in enumerate([5.0, *np.linspace(0.02, 0.2, 9)])
    }
    changes = {"estimators": estimators, "network.nodes": [r"$\a$", "b", "c", "d"]}
    ax = draw(fadenet.run(scenario(RING, changes)), ax=panels()[0])
    ax.figure.draw_without_rendering()
    box, labels = ax.get_legend().get_window_extent(), ax.get_legend().get_texts()
    assert len(labels) >= 10 and "diverged" in labels[0].get_text()
    assert box.y0 >= ax.bbox.y1 and ax.figure.bbox.contains(box.x1, box.y1 - 1)
    assert ax.get_ylim()[1] < 100 and ax.get_position().height > 0.5


def test_misuse_is_explained(ring, ax):
    with pytest.raises(fadenet.InputError, match="did you mean 'emse'"):
        plot.steady_state(ring, "emsee", ax=ax)
    with pytest.raises(fadenet.InputError, match="expected the dataset"):
        plot.steady_state(scenario(RING), ax=ax)
    with pytest.raises(fadenet.InputError, match="state-space"):
        plot.tracks(ring, ax=ax)
    with pytest.raises(fadenet.InputError, match="curves=True"):
        plot.learning_curves(fadenet.predict(scenario(RING), curves=False), ax=ax)


def test_thinning_takes_means():
    np.testing.assert_array_equal(thinned(np.arange(7), most=3), [1, 4, 6])


def test_crowded_and_cut_off_nodes_can_be_told_apart(ax):
    changes = {"network.positions": [[0, 0], [0.01, 0], [9, 3]]}
    plot.topology(scenario(TRACKER, changes), ax=ax).figure.draw_without_rendering()
    first, second, _ = (text.get_window_extent() for text in ax.texts)
    assert not first.overlaps(second)
    near, other, far = map(tuple, ax.collections[0].get_facecolors())
    assert near == other != far


def test_a_column_wide_figure_follows_the_settings_of_its_owner():
    results = fadenet.predict(scenario(RING, {"network.nodes": 20, "model.noise_variance": 0.01}))
    with matplotlib.rc_context({"font.size": 11}):
        ax = plot.steady_state(results, ax=Figure((3.5, 2.6), layout="constrained").subplots())
        ax.figure.draw_without_rendering()
    ticks = ax.get_xticklabels()
    assert {x.get_size() for x in (ax.xaxis.label, *ticks, *ax.get_legend().get_texts())} == {11}
    assert not ticks[-1].get_window_extent().overlaps(ticks[-2].get_window_extent())


def test_shares_are_drawn_for_an_estimator_by_name(ax):
    design = fadenet.design(scenario(RING), only="shares")
    with pytest.raises(fadenet.InputError, match="did you mean 'ring'"):
        plot.error_shares(design, "rign", ax=ax)
    plot.error_shares(design.sel(estimator="ring"), "ring", ax=ax)
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(100)


@pytest.mark.parametrize("statistic", ["nees", "nis"])
@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (FIELD, {}),
        (TRACKER, {"network": {"nodes": 20, "topology": "ring"}}),
        (
            TRACKER,  # whose nodes share most of each innovation
            {
                "network": {"nodes": 20, "topology": "ring"},
                "estimators.filter.strategy": "centralized",
                "model.motion.noise_covariance": 2.0,
            },
        ),
    ],
    ids=["few-read", "alone", "shared"],
)
def test_a_right_filter_leaves_its_band_one_time_in_twenty(text, changes, statistic, ax):
    study, outside = scenario(text, changes), []
    for seed in range(25):
        results = fadenet.simulate(study, rng=seed, curves=False)
        plot.consistency(results, statistic, legend=False, ax=ax)
        curve, low, high = (line.get_ydata() for line in ax.lines[-3:])
        outside.append(np.mean((curve < low) | (curve > high)))
    assert np.mean(outside) == pytest.approx(0.05, abs=4 * np.std(outside) / 25**0.5)


def four(nodes):
    """The first and the last are equal, and have no theory."""
    projection = {"kind": "affine-projection", "order": 2, "regularisation": 0.1}
    lms, sign = {"kind": "lms"}, {"kind": "sign-error-lms"}
    rules = {"Proposed": projection, "DLMS": lms, "DSE-LMS": sign, "Twin": projection}
    estimators = {k: {"strategy": "atc", "rule": x | {"step": 0.05}} for k, x in rules.items()}
    changes = {"network.nodes": nodes, "model.noise_variance": 0.01, "estimators": estimators}
    return fadenet.run(scenario(RING, changes))


def test_two_panels_have_a_flat_legend_with_mathematics():
    results, labels = four(4), {"DLMS": r"Diffusion LMS ($\mu = 0.05$)", "Not drawn": ""}
    with matplotlib.rc_context({"font.size": 8}):
        figure = Figure(figsize=(7, 2.9), layout="constrained")
        left, right = figure.subplots(1, 2)
        legend = plot.learning_curves(results, labels=labels, ax=left).get_legend()
        assert plot.steady_state(results, legend=False, ax=right).get_legend() is None
        figure.draw_without_rendering()
    box = legend.get_window_extent()
    assert box.height < 0.2 * figure.bbox.height and box.x1 < right.bbox.x0
    assert [text.get_text() for text in legend.get_texts()[:2]] == ["Proposed", labels["DLMS"]]


@pytest.mark.parametrize("nodes", [4, 70])
def test_equal_estimators_both_show_and_are_joined(nodes, ax):
    results = four(nodes)
    plot.steady_state(results, ax=ax)
    level = 10 * np.log10(results.msd.sel(estimator="Twin").values)
    keys = ax.get_legend().legend_handles
    marks = []
    for key in (keys[0], keys[3]):
        own = [line for line in ax.lines if line.get_color() == key.get_color()]
        (joined,) = (line for line in own if line.get_linestyle() == key.get_linestyle() == "-")
        np.testing.assert_allclose(joined.get_ydata().astype(float), level)
        marks += [line for line in own if line.get_marker() == key.get_marker()]
    below, above = marks
    assert above.get_fillstyle() == "none" or not {*below.get_xdata()} & {*above.get_xdata()}


def test_a_numbered_node_is_not_taken_for_a_misspelling(ring, ax):
    with pytest.raises(fadenet.InputError, match="'20'; expected 0 to 3"):
        plot.learning_curves(ring, node=20, ax=ax)


@pytest.mark.parametrize(("side", "closer"), [(1, False), (100, True)])
def test_tracks_are_drawn_again_only_if_that_brings_them_closer(side, closer):
    places = {"network.positions": side * np.eye(3, 2), "network.radius": 2 * side}
    assert Run.of(scenario(TRACKER, places), iterations=5).has_close_view() == closer
