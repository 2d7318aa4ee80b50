"""Scatters one lap of items over the belt, so that the lap's end joins its start."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from sorter.config.line import Transport
from sorter.errors import SorterError
from sorter.items import Floats, Ints, Rows
from sorter.simulation.feed.truth import TRUE_ITEM, Truth
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.scene import Scene

MAX_LAP_ITEMS = 1_000_000
_JAMMED = 0.547  # the share of a plane that discs dropped at random can cover
_ROUNDS = 600
_OVERLAP_MM = 0.3  # of a touching pair, so that no belt shows between them


def lay_out(
    sprites: Sequence[Sprite],
    scene: Scene,
    transport: Transport,
    view_mm: tuple[float, float],
    lap_s: float,
    rng: np.random.Generator,
) -> Truth:
    """`view_mm` is the picture's size across and along the travel. Items enter between 0 and `lap_s`."""
    speed_mm_s = transport.speed_m_s * 1000
    count = round(scene.items_per_s * lap_s)
    if count > MAX_LAP_ITEMS:
        raise SorterError(f"A lap of {count} items is over the limit of {MAX_LAP_ITEMS}. Feed fewer items a second.")
    pairs = int(count * scene.touching / 2)
    groups = count - pairs
    labels = tuple(dict.fromkeys(sprite.label for sprite in sprites))

    # A touching pair moves as one: the first `pairs` rows each have a partner among the last.
    items = _motions(groups, scene, transport, view_mm[1], rng)
    items["touching"][:pairs], items["spin_per_s"][:pairs] = True, 0
    items = np.concatenate([items, items[:pairs]])
    items["sprite"] = _choose(sprites, scene, count, rng)
    items["label"] = np.array([labels.index(sprite.label) for sprite in sprites], int)[items["sprite"]]
    items["angle"] = np.radians(rng.uniform(-scene.turn_deg, scene.turn_deg, count))
    offsets = np.zeros((count, 2))
    for first in range(pairs):
        offsets[groups + first] = _touching_offset(sprites, items[[first, groups + first]], rng)

    clear_mm = np.array([sprite.reach_mm for sprite in sprites])[items["sprite"]] + scene.margin_mm + scene.guides_mm
    low, high = np.zeros((groups, 2)), np.zeros((groups, 2))
    low[:, 0], high[:, 0] = clear_mm[:groups], view_mm[0] - clear_mm[:groups]
    low[:pairs, 0] = np.maximum(low[:pairs, 0], clear_mm[groups:] - offsets[groups:, 0])
    high[:pairs, 0] = np.minimum(high[:pairs, 0], view_mm[0] - clear_mm[groups:] - offsets[groups:, 0])
    if (low[:, 0] > high[:, 0]).any():
        raise SorterError(f"Some items do not fit in a picture {view_mm[0]:.0f} mm wide. Check their scale.")
    low[:, 1], high[:, 1] = (edge_s * speed_mm_s for edge_s in _entry_windows(groups, scene, lap_s, rng))

    lap_mm = lap_s * speed_mm_s
    roomy = scene.burst_factor * groups * np.pi * scene.spacing_mm**2 / 4 < _JAMMED * lap_mm * view_mm[0]
    places = _scatter(low, high, offsets[groups:], scene.spacing_mm, lap_mm, rng, np.zeros((0, 2))) if roomy else None
    if places is None:
        raise SorterError(
            f"{scene.items_per_s * scene.burst_factor:g} items a second do not fit {scene.spacing_mm:g} mm apart on "
            f"{view_mm[0]:.0f} mm at {transport.speed_m_s:g} m/s. Feed fewer, or use a wider or faster line."
        )
    places = np.concatenate([places, places[:pairs]]) + offsets
    items["x_mm"], items["enters_s"] = places[:, 0], places[:, 1] % lap_mm / speed_mm_s
    return Truth(items[np.argsort(items["enters_s"])], labels, transport.acceleration_m_s2 * 1000)


def lay_out_between(
    lap: Truth,
    chosen: Sequence[int],
    sprites: Sequence[Sprite],
    scene: Scene,
    transport: Transport,
    view_mm: tuple[float, float],
    lap_s: float,
    rng: np.random.Generator,
) -> Rows:
    """Further items, of the chosen sprites, in the gaps of a lap. Their labels are left to the caller."""
    items = _motions(len(chosen), scene, transport, view_mm[1], rng)
    if not chosen:
        return items
    items["sprite"], items["angle"] = chosen, rng.uniform(-np.pi, np.pi, len(items))
    speed_mm_s = transport.speed_m_s * 1000
    lap_mm = lap_s * speed_mm_s
    reach_mm = np.array([sprites[index].reach_mm for index in chosen])
    low, high = np.zeros((len(items), 2)), np.full((len(items), 2), lap_mm)
    low[:, 0] = reach_mm + scene.margin_mm + scene.guides_mm
    high[:, 0] = view_mm[0] - low[:, 0]
    taken = np.column_stack((lap.items["x_mm"], lap.items["enters_s"] * speed_mm_s % lap_mm))
    spacing_mm = max(scene.spacing_mm, scene.spacing_mm / 2 + reach_mm.max())
    places = _scatter(low, high, np.zeros((0, 2)), spacing_mm, lap_mm, rng, taken) if (low <= high).all() else None
    if places is None:
        raise SorterError("The plastic and grit do not fit between the items. Feed fewer of either, or smaller pieces.")
    items["x_mm"], items["enters_s"] = places[:, 0], places[:, 1] % lap_mm / speed_mm_s
    return items[np.argsort(items["enters_s"])]


def _motions(count: int, scene: Scene, transport: Transport, view_length_mm: float, rng: np.random.Generator) -> Rows:
    speed_mm_s = transport.speed_m_s * 1000

    def scattered(share: float) -> Floats:
        return np.clip(rng.normal(0, share, count), -0.4, 0.4) * speed_mm_s

    items = np.zeros(count, TRUE_ITEM)
    scatter = transport.speed_scatter if scene.speed_scatter is None else scene.speed_scatter
    items["speed_mm_s"], items["drift_mm_s"] = speed_mm_s + scattered(scatter), scattered(scene.drift)
    bounces = rng.random(count) < scene.bouncing
    items["bounce_after_s"] = rng.uniform(0, view_length_mm / 2 / speed_mm_s, count)
    items["bounce_along_mm_s"] = bounces * scattered(scene.bounce)
    items["bounce_across_mm_s"] = bounces * scattered(scene.bounce)
    items["spin_per_s"] = np.radians(rng.normal(0, scene.spin_deg_s, count))
    items["rolls_per_s"] = rng.normal(0, scene.rolls_per_s, count)
    return items


def _choose(sprites: Sequence[Sprite], scene: Scene, count: int, rng: np.random.Generator) -> Ints:
    """Takes sprites in turn, not independently, so that a short run has the mix that was asked for."""
    labels = [sprite.label for sprite in sprites]
    weights = np.ones(len(sprites))
    if scene.mix is not None:
        if unknown := set(scene.mix) - set(labels):
            raise SorterError(f"There are no `{min(unknown)}` items. Mix these: {', '.join(dict.fromkeys(labels))}.")
        shares = {label: weight / labels.count(label) for label, weight in scene.mix.items()}
        weights = np.array([shares.get(label, 0) for label in labels])
    if not count:
        return np.zeros(0, np.intp)
    return rng.permutation(np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(count) + rng.random()) / count))


def _touching_offset(sprites: Sequence[Sprite], pair: Rows, rng: np.random.Generator) -> Floats:
    """From the first's centre to the second's, across and upstream, when their hulls meet in a random direction."""
    heading = rng.uniform(0, 2 * np.pi)
    slants = np.linspace(-1.4, 1.4, 57)
    extent_mm = np.zeros_like(slants)
    for item, facing in zip(pair, (heading, heading + np.pi), strict=True):
        normals = facing + slants - item["angle"]
        extent_mm += (sprites[item["sprite"]].hull_mm @ [np.cos(normals), np.sin(normals)]).max(axis=0)
    apart_mm = ((extent_mm - _OVERLAP_MM) / np.cos(slants)).min()
    return np.array([apart_mm * np.cos(heading), -apart_mm * np.sin(heading)])


def _entry_windows(count: int, scene: Scene, lap_s: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    if scene.burst_factor == 1:
        return np.zeros(count), np.full(count, lap_s)
    cycles = max(round(lap_s), 1)
    cycle_s = lap_s / cycles
    calm_s = cycle_s - min(scene.burst_s, cycle_s / scene.burst_factor)
    start_s = rng.integers(cycles, size=count) * cycle_s
    in_burst = rng.random(count) < scene.burst_factor * (1 - calm_s / cycle_s)
    return start_s + in_burst * calm_s, start_s + np.where(in_burst, cycle_s, calm_s)


def _scatter(
    low: Floats,
    high: Floats,
    partners: Floats,
    spacing_mm: float,
    lap_mm: float,
    rng: np.random.Generator,
    taken: Floats,
) -> Floats | None:
    """Drops each group inside its own bounds, again and again until it lands clear of the rest and of `taken`."""
    places = np.full_like(low, np.nan)
    wrap = (0, lap_mm)
    for _ in range(_ROUNDS):
        waiting = np.flatnonzero(np.isnan(places[:, 0]))
        if not len(waiting):
            return places
        if waiting[0] < len(partners):  # pairs need the most room, so they go first
            waiting = waiting[waiting < len(partners)]
        tries = rng.choice(waiting, max(len(low), 200))
        spots = rng.uniform(low[tries], high[tries])
        points = spots[:, None]
        if waiting[0] < len(partners):
            points = np.stack([spots, spots + partners[tries]], axis=1)
        points = np.stack([points[..., 0], points[..., 1] % lap_mm], axis=-1)

        gaps, _ = KDTree(taken, boxsize=wrap).query(points, distance_upper_bound=spacing_mm)
        clear = np.flatnonzero(np.isinf(gaps).all(axis=1))
        clear = rng.permutation(clear[np.unique(tries[clear], return_index=True)[1]])
        clashes = KDTree(points[clear].reshape(-1, 2), boxsize=wrap).query_pairs(spacing_mm, output_type="ndarray")
        earlier, later = clashes.T // points.shape[1]
        clear = np.delete(clear, later[earlier != later])
        places[tries[clear]] = spots[clear]
        taken = np.concatenate([taken, points[clear].reshape(-1, 2)])
    return None
