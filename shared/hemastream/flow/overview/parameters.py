"""The numbers that place the overview's gates.

Stains are in decades, and scatter is a multiple of the lymphocytes'. Unless a comment says
otherwise, a number is where the populations lie in published CD45 and scatter plots, checked by
eye on measured blood and marrow. A range is searched for the valley between two populations.
"""

MOST_EVENTS = 20_000
"""Sampled from a tube. A population of 0.1% keeps about 20 cells."""
FEWEST_CELLS = 50
"""With fewer, no gate is placed."""

# Scales
COFACTOR_OF_RANGE = 1 / 1750
"""The customary arcsinh cofactor of 150 on a range of 262,144."""
DISPLAY_DECADES = 4.2
"""From zero to the brightest cells, on the customary display of 4.5 decades."""
STAIN_LIMITS = (-2.0, 6.0)
STAIN_SMOOTHING = 0.06
SCATTER_SMOOTHING = 0.025
"""In decades of scatter."""

# What is not a single, live leucocyte
DOUBLET_PULSE = 1.35
"""Pulse length as a multiple of that of single cells of like height. Two cells give up to 2."""
DEAD_ABOVE_LIVE = (0.7, 1.6)
DEBRIS_FORWARD = (0.5, 0.85)
LYMPHOCYTE_FORWARD = (0.2, 0.55)
"""Events with the CD45 and side scatter of lymphocytes may be this small."""
SMALLEST_CELL = 0.3
"""Without CD45: the least forward scatter of a lymphocyte, as a share of the large cells'."""
CD45_NEGATIVE = (1.1, 1.6)
"""Below the lymphocytes, like the other levels of CD45."""
ERYTHROID_CD45, ERYTHROID_FORWARD = 1.0, 1.25
"""Read from red cells in EuroFlow's screening tube."""

# Regions of CD45 against side scatter
CD45_BRIGHT = 0.3
CD45_DIM = (0.35, 0.65)
"""Where the blast gate begins."""
LEAST_TAIL, MOST_TAIL = 0.01, 0.25
"""Judged. B cells that trail into the blast gate: of the events, and of the B cells outside it."""
LYMPHOCYTE_SIDE = (1.4, 2.3)
BLAST_SIDE = 2.8
MONOCYTE_SIDE = (2.6, 3.7)
"""A peak above these is granulocytes. One between them is too if its CD45 is dim."""
BELOW_GRANULOCYTES = (0.45, 0.8)
"""Where monocytes end, as a share of the granulocytes' side scatter."""
GRANULOCYTE_SIDE = (4.0, 6.0)
"""The same, for a tube with no peak of granulocytes."""
GRANULOCYTE_SPREADS = 2.5
"""Under 1% of a bell curve lies this many standard deviations below its peak."""
LARGE_LYMPHOCYTE_SIDE = 4.0
"""Hairy cells and large lymphoma cells scatter as monocytes do."""

# Stains, above the unstained lymphocytes
POSITIVE_SPREADS = 3.0
LEAST_STAIN = 0.35
LINEAGE_STAIN = 0.5
CLEAR_STAIN = 0.7
AUTOFLUORESCENCE = 1.0
"""Unstained monocytes are at most this much brighter."""
PRECURSOR_STAIN = 1.3
"""Of a marker that makes a cell a blast whatever its CD45."""
MANY_MYELOID = 0.25
"""Of the lymphocyte gate, with CD13 or CD33. Judged: two measured donors had under 4%."""
BACKGROUND = {"linear": (0.35, 1.0), "stored": (1.6, 2.3)}
"""From the scale's zero. A peak below the first is unstained, and one beyond the second stained."""
MOST_OFF_SCALE = 0.25
"""Judged: with more lymphocytes at the bottom of a display scale, only a flank of theirs shows."""

# Agreement between tubes
DISAGREEMENT_ERRORS = 3.7
GATING_ERROR = 0.015
"""Between tubes of one sample, in the arcsine of a share's root: 1.5 points at a share of half.
Chosen with the line above on simulated cases and the measured two-tube marrows."""
UNLIKE_GATING_ERROR = 0.03
"""The same for tubes that gate the lineage with different markers."""
CLEARLY_ABOVE_CUTOFF, FAINTLY_BELOW_CUTOFF = 0.4, 0.3
"""Judged: together they allow a marker's dye to be five times as bright in one tube."""
MANY_BLASTS = 0.2
"""Above this share blasts run into the neighbouring gates, which are then not compared."""
FEW_DEAD = 0.02
"""Removing up to this share of events leaves a tube comparable with one that has no dye."""
