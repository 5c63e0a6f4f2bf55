"""Pictures as SVG and HTML, with no plotting library.

This lies below the structures, so that they can show themselves in notebooks. It knows them only by their attributes.
"""
