"""A colour for each cluster. Clusters of different models share one if they hold much the same readings."""

import colorsys
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count

from stream_cluster.models.base import Labels
from stream_cluster.report.groupings import Grouping

NO_CLUSTER, OUTLIER = "#c9ccd1", "#22252a"
_FIRST = ("#2878b8", "#ee8420", "#2f9e5b", "#d1413f", "#8d62c2", "#1fb5c4", "#de72b5", "#8c5a44", "#b0ad22")
_GOLDEN_TURN = 0.381966

Colours = dict[int, str]


def choose_colours(groupings: Mapping[str, Grouping], arrival: Mapping[str, Labels]) -> dict[str, Colours]:
    fresh, chosen = _palette(), dict[str, Colours]()
    for name, grouping in groupings.items():
        own: Colours = {}
        for earlier in reversed(chosen):
            pairs = Counter(
                zip(grouping.clusters.tolist(), groupings[earlier].clusters.tolist(), strict=True)
            )
            for (mine, theirs), _ in pairs.most_common():
                if min(mine, theirs) >= 0 and mine not in own and chosen[earlier][theirs] not in own.values():
                    own[mine] = chosen[earlier][theirs]
        chosen[name] = own | {cluster: next(fresh) for cluster in grouping.sizes() if cluster not in own}
    # Clusters that ended come last, so that the clearest colours go to those that the whole page shows.
    for name in [name for name in chosen if name in arrival]:
        ended = sorted(set(arrival[name].cluster.tolist()) - {-1, *chosen[name]})
        chosen[name] |= {cluster: next(fresh) for cluster in ended}
    return chosen


def _palette() -> Iterator[str]:
    yield from _FIRST
    for turn in count():
        parts = colorsys.hls_to_rgb((0.68 + turn * _GOLDEN_TURN) % 1, (0.3, 0.68, 0.48)[turn % 3], 0.6)
        yield "#" + bytes(round(255 * part) for part in parts).hex()
