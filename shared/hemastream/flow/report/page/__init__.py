"""The report as one self-contained page: `layout` fills it, and the others draw its dot plots."""
