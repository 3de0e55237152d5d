"""Each descriptor's title and unit, for the report."""

import re

_PART_TITLES = {
    "cell": "Whole cell",
    "axon": "Axon",
    "dendrite": "Dendrites",
    "apical": "Apical dendrite",
}
_NEURON_DESCRIPTORS = {
    "soma_radius": ("Soma: radius", "µm"),
    "soma_reach": ("Soma: distance to its farthest edge", "µm"),
    "axon_share": ("Axon: share of all cable", ""),
    "apical_share": ("Apical dendrite: share of the dendrites", ""),
    "axon_relative_reach": ("Axon: reach over the dendrites' reach", ""),
    "axon_same_side": ("Axon: on the dendrites' side (1) or opposite (-1)", ""),
    "axon_same_axis": ("Axon: alignment with the dendrites' long axis", ""),
    "axon_gap": ("Axon: gap from the dendrites, relative to reach", ""),
}
_LENGTH_TITLES = {
    "length": "total length",
    "reach": "reach (RMS distance from the soma)",
    "distance": "distance from the soma",
    "max_distance": "greatest distance from the soma",
    "max_path": "longest path",
    "step": "spacing of traced points",
    "diameter": "diameter",
    "stem_diameter": "diameter of stems",
    "tip_diameter": "diameter of end branches",
    "height": "spread along the long axis",
    "width": "spread across the long axis",
    "depth": "spread out of the plane",
    "branch_length": "branch length",
    "stem_length": "stem length",
    "terminal_length": "length of end branches",
    "inner_length": "length of inner branches",
    "bar": "length of a path from fork to tip",
}
_UNITLESS_TITLES = {
    "length_per_reach": "length over reach",
    "stem_to_tip": "diameter of stems over that of tips",
    "far_diameter_ratio": "far diameter over mean diameter",
    "thinning": "diameter over the parent branch's",
    "width_to_height": "width over height",
    "depth_to_height": "depth over height",
    "depth_to_width": "depth over width",
    "offset": "offset of its centre from the soma",
    "height_offset": "offset along the long axis",
    "width_offset": "offset across the long axis",
    "height_skew": "skew along the long axis",
    "width_skew": "skew across the long axis",
    "outward_skew": "skew away from the soma",
    "height_kurtosis": "kurtosis along the long axis",
    "width_kurtosis": "kurtosis across the long axis",
    "polarity": "one-sidedness around the soma",
    "main_bearing": "share lying on one line through the soma",
    "second_bearing": "share lying across that line",
    "main_heading": "share running in the commonest direction",
    "heading_along_height": "share running along the long axis",
    "net_heading": "tendency to grow one way",
    "radial_heading": "tendency to grow outwards",
    "straightness": "straight distance over path length",
    "tips": "number of tips",
    "stems": "number of stems",
    "effective_stems": "number of stems, weighted by cable",
    "mean_order": "mean branch order",
    "max_order": "highest branch order",
    "terminal_share": "share of cable in end branches",
    "tortuosity": "tortuosity",
    "tip_distance": "distance of tips, relative to reach",
    "fork_distance": "distance of forks, relative to reach",
    "bend": "turn at forks (0 straight on, 2 back)",
    "opening": "opening of forks (0 parallel, 1 opposite)",
    "asymmetry": "larger child's share of a fork's tips",
}
_INDEXED_TITLES = {
    "sholl": "Sholl crossings near {} µm",
    "profile": "share of cable near {}/4 of the way out",
    "bar": "path no. {} by length, over the longest",
}
_PART_DESCRIPTORS = {
    **{name: (title, "µm") for name, title in _LENGTH_TITLES.items()},
    **{name: (title, "") for name, title in _UNITLESS_TITLES.items()},
    "surface": ("surface", "µm²"),
    "density": ("length over the area that it spreads across", "per µm"),
}


def get_title_and_unit(descriptor: str) -> tuple[str, str]:
    """Return the title and unit. An unrecognised name is its own title."""
    if descriptor in _NEURON_DESCRIPTORS:
        return _NEURON_DESCRIPTORS[descriptor]
    part, _, name = descriptor.partition("_")
    index_match, base_name = re.fullmatch(r"(\w+)_(\d+)", name), name.removesuffix("_variation")
    if index_match and index_match[1] in _INDEXED_TITLES:
        title, unit = _INDEXED_TITLES[index_match[1]].format(index_match[2]), ""
    elif base_name not in _PART_DESCRIPTORS:
        return descriptor, ""
    elif base_name != name:
        title, unit = f"variation in {_PART_DESCRIPTORS[base_name][0]}", ""
    else:
        title, unit = _PART_DESCRIPTORS[name]
    return f"{_PART_TITLES.get(part, part)}: {title}", unit
