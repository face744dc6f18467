"""Timelines, flame graphs and step charts, as Plotly figures and as SVG."""
