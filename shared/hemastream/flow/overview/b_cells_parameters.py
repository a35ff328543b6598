"""The numbers of the search for abnormal B cells. Stains are in decades.

Unless a comment names a convention, a number was set by judgement and checked on plots of
measured and simulated cases.
"""

FEWEST_CELLS = 20
"""The customary limit of detection in flow cytometry."""
SCATTER_WEIGHT = 2.5
"""Makes a decade of scatter vary within a population about as much as a decade of a stain."""

# Light chains
NORMAL_KAPPA = 0.6
"""The share of normal B cells with kappa: a ratio of 1.5."""
NORMAL_KAPPA_RANGE = (0.45, 0.7)
"""Ratios of 0.8 to 2.3. A clone must be too skewed to be a chance sample from either end."""
LEAST_EVIDENCE = 7.0
"""A log likelihood ratio, or a chance of about 1 in 10,000. Twenty kappa cells just reach it."""
SUBSET_RATIO = 4.0
"""Stricter than the customary 3 for all B cells, since many subsets are tried."""
NORMAL_RATIOS = (0.6, 2.7)
"""While the ratio of all B cells is in this range, a skewed subset must also stand apart."""
LEAST_SEPARATION = 3.8
"""In standard deviations. Cutting one normal distribution in two gives 2.7."""
NORMAL_WITHOUT_CHAIN = 0.08
ABSENT_FROM = 0.7
"""The share of a subset's cells with neither chain."""
ABSENT_OF_B_CELLS = 0.25
"""The customary limit. A smaller subset needs an aberrant phenotype too."""
DIAGONAL, BOTH_CHAINS_WITHIN = 0.05, 0.25
"""A cell this near the line between the chains counts for neither. The second limit is for cells
that stain for both, as dead cells and those coated with serum immunoglobulin do."""
STICKY_FROM = 0.35
"""A cluster with this share of such cells binds any antibody, and is set aside."""
CLEAR_CHAIN = 0.8
"""Cells that look like precursors need this much more of one chain than of the other."""

# Phenotypes
CD45_IMMATURE_BY, CD45_LATE_PRECURSORS_BY = 0.4, 0.12
CD38_OF_PRECURSORS = 0.2
"""Above the usual level of a stain. Haematogones and plasma cells are brighter than this."""
CLEARLY_DIM_BY = 0.55
NEAR_T_CELLS = 0.65
"""CD5 or CD43 within this of the T cells is more than normal B cells have."""
BELOW_T_CELLS = 0.25
"""A lymphoma's usual CD5 and CD43 are this much dimmer than the T cells'."""
T_CELL_HEIGHT = 1.3
"""T cells are at least this far above the negative cells for their own markers."""
MOST_B_CELLS = 0.6
LARGE_CELLS = 1.55
"""Side scatter, as a multiple of the other lymphocytes'."""

# Dead cells, where no viability dye removed them
DEAD_FORWARD, DEAD_FORWARD_TO_SIDE = 0.8, 0.7
"""As multiples of the lymphocytes' scatter. The one measured CLL has 0.88 and 1.6."""
MANY_DEAD = 0.04
"""Of the other lymphocytes. In simulated fresh samples, up to 2.5% look shrunken by chance."""
DEAD_OUTSIDE_THE_GATE = 0.25
"""Shrunken lymphocytes outside the B gate, for each one within it that is taken for a stray."""

# One clone in several tubes
SAME_CLONE_WITHIN = 0.9
"""Pieces of one clone differ by less than this in every marker."""
SIZE_ERROR, LEVEL_ERROR = 0.2, 0.1
"""How much a clone's log share and its stains differ between tubes."""
SAME_SIZE_WITHIN = 2.5
