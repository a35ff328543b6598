"""The report as one self-contained page: `layout` fills it, and `plots` draws its dot plots."""
