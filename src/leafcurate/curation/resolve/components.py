"""The one grouping function: what is linked to what, directly or through others."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import rustworkx

Node = TypeVar("Node", bound=Hashable)


def connected_groups(links: Iterable[tuple[Node, Node]]) -> list[list[Node]]:
    """The connected components of the linked nodes. Groups and members come in the order of first mention."""
    numbers: dict[Node, int] = {}
    edges = [
        (numbers.setdefault(first, len(numbers)), numbers.setdefault(second, len(numbers))) for first, second in links
    ]
    graph: rustworkx.PyGraph[None, None] = rustworkx.PyGraph()
    graph.extend_from_edge_list(edges)
    nodes = list(numbers)
    components = sorted(map(sorted, rustworkx.connected_components(graph)))
    return [[nodes[number] for number in component] for component in components]


Name = TypeVar("Name", str, int)


def group_names(links: Iterable[tuple[Name, Name]]) -> dict[Name, Name]:
    """For each linked node, the least member of its group, which does not depend on the order of the links."""
    names: dict[Name, Name] = {}
    for members in connected_groups(links):
        names.update(dict.fromkeys(members, min(members)))
    return names
