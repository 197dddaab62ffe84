import io
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import factorindex as fi
from factorindex import plot

# Neither is a formula that matplotlib could parse.
NAME, METHOD = r"$\nope{<b>x</b>$", r"_$\nope$"
DATA = fi.datasets.genotype_design(200, 60, n_blocks=3, link="ratio", noise=0.2, rng=0)
X = pd.DataFrame(DATA.X).add_prefix(NAME)
ONE, TWO = (fi.fit(X, DATA.y, n_indices=d) for d in (1, 2))
CLUSTERS = fi.cluster_loadings(ONE)
SCORES = np.linspace(0, 1, 60)
OVERLAP = fi.method_overlap(
    {METHOD: ONE, "two": TWO, "UR": fi.marginal_regression(X, DATA.y)}, SCORES
)
INPUTS = dict.fromkeys(["scree", "link", "effects", "profile"], ONE) | {
    "surface": TWO,
    "clusters": CLUSTERS,
    "davies_bouldin": CLUSTERS,
    "overlap": OVERLAP,
    "annotation": OVERLAP,
}


@pytest.fixture
def ax():
    return Figure().subplots()


def texts(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return [node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


def marks(ax):
    return np.vstack([collection.get_offsets() for collection in ax.collections])


@pytest.mark.parametrize("name", sorted({*plot.__all__} - {"locus", "qq"}))
def test_each_plot_takes_and_returns_axes(name, ax):
    plt.switch_backend("agg")
    before = plt.get_fignums()
    assert getattr(plot, name)(INPUTS[name], ax=ax) is ax
    assert plt.get_fignums() == before
    new = getattr(plot, name)(INPUTS[name])
    new.figure.canvas.draw()
    assert new.has_data()
    plt.close(new.figure)
    with pytest.raises(TypeError, match="this plot takes a"):
        getattr(plot, name)(X)


def test_the_scans_plots_are_here_too():
    scan = fi.eqtl.plot

    assert (plot.locus, plot.qq) == (scan.locus, scan.qq)


@pytest.mark.parametrize("frame", [X, pl.from_pandas(X)], ids=["pandas", "polars"])
def test_effects_are_the_summarys_with_names_as_typed(frame, ax):
    fit = fi.fit(frame, DATA.y, n_indices=1)
    names = [row[0] for row in fit.summary(5).rows]
    assert [t for t in texts(plot.effects(fit, top=5, ax=ax)) if NAME in t] == names
    table = pd.DataFrame(fit.table()).set_index("variable").loc[names]
    points = marks(ax)
    np.testing.assert_array_equal(points[points[:, 1].argsort(), 0], table["effect"])
    ends = np.concatenate([line.get_xdata() for line in ax.lines[1:]])
    assert set(ends[~np.isnan(ends)]) == {*table["lower"], *table["upper"]}


def test_the_curve_and_bands_are_the_predictions(ax):
    fit = fi.fit(X, -DATA.y, n_indices=1)
    plot.link(fit, levels=[0.8], ax=ax)
    along, curve = ax.lines[0].get_data()
    rows = DATA.X.mean(axis=0) + along[:, None] * (fit.loadings @ fit.directions).T
    np.testing.assert_allclose(curve, fit.predict(rows), atol=0.01)
    band, samples = ax.collections
    np.testing.assert_allclose(samples.get_offsets(), np.c_[fit.indices, -DATA.y], atol=1e-12)
    assert 0.7 < band.get_paths()[0].contains_points(samples.get_offsets()).mean() < 0.92


def test_a_binary_response_has_no_bands(ax):
    assert len(plot.link(fi.fit(X, DATA.y > 0), ax=ax).collections) == 1


def test_the_surface_is_the_prediction(ax):
    filled = plot.surface(TWO, indices=(2, 1), ax=ax).collections[0]
    # The outlines of the band between two levels pass through the points that predict them.
    for k in (3, len(filled.levels) // 2):
        outline = filled.get_paths()[k].vertices[:, ::-1]
        rows = DATA.X.mean(axis=0) + outline @ np.linalg.pinv(TWO.effects)
        low, high = filled.levels[k - 1 : k + 1]
        assert np.abs(TWO.predict(rows) - (low + high) / 2).max() < 0.6 * (high - low)


def test_the_scree_marks_the_number_kept(ax):
    analysis = fi.factor_analysis(X)
    kept = plot.scree(analysis, ax=ax).lines[1]
    np.testing.assert_allclose(kept.get_ydata(), 100 * analysis.variance_shares)
    assert any(text.startswith("q = 3 (ic2)") for text in texts(ax))


def test_positions_are_matched_by_name(ax):
    positions = pd.Series(DATA.positions, X.columns)[::-1]
    points = marks(plot.profile(TWO, positions, index=2, ax=ax))
    np.testing.assert_array_equal(
        points[points[:, 0].argsort()], np.c_[DATA.positions, TWO.effects[:, 1]]
    )
    with pytest.raises(ValueError, match="positions has no value for variable"):
        plot.profile(ONE, positions[1:], ax=ax)


def test_clusters_are_drawn_apart(ax):
    for label, drawn in enumerate(plot.clusters(CLUSTERS, factors=(3, 1), ax=ax).collections):
        own = ONE.loadings[CLUSTERS.labels == label]
        np.testing.assert_array_equal(drawn.get_offsets(), own[:, [2, 0]])
    assert len(marks(ax)) == 60


@pytest.mark.parametrize("methods", [None, ["UR", METHOD]])
def test_each_count_lies_in_its_own_circles(methods, ax):
    found = np.random.default_rng(0).random((5000, 3)) < [0.2, 0.45, 0.6]
    overlap = fi.MethodOverlap(OVERLAP.methods, found, None, None)
    assert f"{METHOD} ({found[:, 0].sum():,})" in texts(
        plot.overlap(overlap, methods=methods, ax=ax)
    )
    places = {text.get_text(): text.get_position() for text in ax.texts}
    for subset, members in list(overlap.regions(methods).items())[:-1]:
        place = np.array(places[f"{members.sum():,}"])
        inside = [np.linalg.norm(place - circle.center) < circle.radius for circle in ax.patches]
        assert inside == [name in subset for name in methods or overlap.methods]


def test_the_annotation_shows_every_variable_and_names_as_typed(ax):
    assert any(text.startswith(METHOD) for text in texts(plot.annotation(OVERLAP, ax=ax)))
    np.testing.assert_array_equal(np.sort(marks(ax)[:, 1]), SCORES)


@pytest.mark.parametrize(
    ("name", "value", "options", "message"),
    [
        ("surface", ONE, {}, "one index; use plot.link"),
        ("surface", TWO, {"indices": (1, 1)}, "two different"),
        ("link", ONE, {"index": 0}, "index must be between 1 and 1"),
        ("link", ONE, {"levels": [90]}, "between 0 and 1"),
        ("clusters", CLUSTERS, {"factors": (1, 4)}, "between 1 and 3"),
        ("overlap", OVERLAP, {"methods": ["UR"]}, "two or three"),
        ("overlap", OVERLAP, {"methods": ["UR", "SIR"]}, "some of"),
    ],
)
def test_bad_options_are_named(name, value, options, message, ax):
    with pytest.raises(ValueError, match=message):
        getattr(plot, name)(value, ax=ax, **options)
