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
DEBRIS_FORWARD = (0.4, 0.7)
CD45_NEGATIVE = (1.2, 1.7)
"""Below the lymphocytes."""

# Lineages
CD45_BRIGHT = 0.35
"""Lymphocytes and monocytes are within this of the brightest leucocytes."""
CD45_DIM = (0.35, 0.65)
"""Where the blast gate begins, below the lymphocytes."""
LYMPHOCYTE_SIDE = (1.4, 2.3)
GRANULOCYTE_SIDE = (2.6, 5.0)
BLAST_SIDE = 2.8
LARGE_LYMPHOCYTE_SIDE = 4.0
"""Hairy cells and large lymphoma cells scatter as monocytes do."""
POSITIVE_SPREADS = 3.0
LEAST_STAIN = 0.35
"""A cutoff is at least this far above the unstained cells."""
LINEAGE_STAIN = 0.7
"""A lineage's own marker lifts its cells at least this far."""
HIGHEST_BACKGROUND = {"linear": 1.0, "stored": 2.3}
"""A peak above this is stained, even if it is the lowest."""

# Agreement between tubes
DISAGREEMENT_ERRORS = 4.0
GATING_ERROR = 0.03
"""Of a share's arcsine root... """
