"""Renders findings: a card for notebooks, a Plotly figure, the HTML report, text and JSON."""
