"""A picture as a list of shapes, and its SVG and PNG forms."""
