"""The names of L-Measure's functions, and the default statistic of each."""

from enum import IntEnum


class Function(IntEnum):
    """L-Measure's functions, in its order. Each value is a row index of the accumulator."""

    Soma_Surface = 0
    N_stems = 1
    N_bifs = 2
    N_branch = 3
    N_tips = 4
    Width = 5
    Height = 6
    Depth = 7
    Type = 8
    Diameter = 9
    Diameter_pow = 10
    Length = 11
    Surface = 12
    SectionArea = 13
    Volume = 14
    EucDistance = 15
    PathDistance = 16
    Branch_Order = 17
    Terminal_degree = 18
    TerminalSegment = 19
    Taper_1 = 20
    Taper_2 = 21
    Branch_pathlength = 22
    Contraction = 23
    Fragmentation = 24
    Daughter_Ratio = 25
    Parent_Daughter_Ratio = 26
    Partition_asymmetry = 27
    Rall_Power = 28
    Pk = 29
    Pk_classic = 30
    Pk_2 = 31
    Bif_ampl_local = 32
    Bif_ampl_remote = 33
    Bif_tilt_local = 34
    Bif_tilt_remote = 35
    Bif_torque_local = 36
    Bif_torque_remote = 37
    Last_parent_diam = 38
    Diam_threshold = 39
    HillmanThreshold = 40
    Helix = 41
    Fractal_Dim = 42


FUNCTIONS = tuple(function.name for function in Function)
STATISTICS = ("count", "sum", "min", "max", "mean", "sd")
NODE_TYPES = {"soma": (1,), "axon": (2,), "basal": (3,), "apical": (4,), "dendrite": (3, 4)}

COUNT_FUNCTIONS = ("N_stems", "N_bifs", "N_branch", "N_tips", "TerminalSegment")
DEFAULT_STATISTIC = {
    **dict.fromkeys(FUNCTIONS, "mean"),
    **dict.fromkeys((*COUNT_FUNCTIONS, "Soma_Surface", "Length", "Surface", "Volume"), "sum"),
    "Fragmentation": "sum",
    **dict.fromkeys(("EucDistance", "PathDistance", "Branch_Order"), "max"),
}
