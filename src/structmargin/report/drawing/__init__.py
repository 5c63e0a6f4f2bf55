"""Pictures as SVG and HTML, with no plotting library.

Each chart is laid out once, as a `Drawing` of boxes, lines, dots and text. The report and notebooks show that as SVG,
and `report.on_axes` paints the same shapes with matplotlib.
"""
