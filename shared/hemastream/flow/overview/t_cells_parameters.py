"""The numbers of the search for abnormal T cells. Stains are in decades.

The shares of normal subsets are the upper ends of those usual in adult blood, rounded up.
"""

FEWEST_CELLS = 30
"""A population needs this many sampled cells."""
LEAST_SHARE = 0.02
"""Of the leucocytes. Small odd subsets of T cells are common in health."""

STAINED = 0.7
"""Above the negative cells, for an antigen that defines a subset."""
DIM_BY = 0.48
"""Below normal T cells: a third as bright, which is a clear shift by eye."""
CD5_LOWER_ON_CD8 = 0.1
"""Healthy CD8 cells have less CD5 than the CD4 cells that set its normal level."""
PILED_UP = 1.2
"""Dim cells without a peak must be this many times those in the band just above them. The tail of
a bell curve reaches that only at a standard deviation of over 0.4 decades."""
FULL_WITHIN = 0.45
"""Of the T cells' level of CD4 or CD8. Monocytes and NK cells mostly have less."""
REFERENCE_SHARE = 0.04
"""The brightest peak with this share of a subset is taken for its normal cells."""

NORMALLY_WITHOUT = {"CD3": 0.08, "CD2": 0.1, "CD5": 0.2, "CD7": 0.25}
"""Of the T cells. Memory cells lose CD7, and CD8 effector cells dim CD5."""
MOST_EFFECTORS = 0.06
"""Of the leucocytes. CD8 cells with little CD5 expand with age, however few the other T cells."""
NORMALLY_BOTH = 0.15
NORMALLY_NEITHER = 0.2
"""Of the T cells, with both or neither of CD4 and CD8, once gamma-delta cells are set aside."""
MOST_GAMMA_DELTA = (0.6, 0.15)
"""Of the T cells and of the leucocytes. An expansion beyond both is reported all the same."""

EXTREME_RATIO = 10.0
"""Of CD4 to CD8, as in the criteria for Sezary syndrome. It is used the other way round too."""
EXPANDED_SUBSET = 0.1
"""Of the leucocytes. With less, an extreme ratio is a lack of the other subset, not an excess."""
SKEWED_RATIOS = {"CD4": 6.0, "CD8": 2.0}
LARGE_SUBSET = 0.25
"""A subset with this share of the leucocytes needs only the skewed ratio to the other one, on a
panel that lacks CD5 or CD7. Under 1% of simulated controls reach both, and none in optimalflow."""
ACTIVATED = {"CD38": 0.6, "HLA-DR": 0.7}
"""Above the CD4 cells, which are mostly at rest and yet have some CD38."""
TUBES_ALIKE = 0.15
"""Tubes are compared only if their shares of lymphocytes differ by less than this part."""
