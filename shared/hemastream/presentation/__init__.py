"""What every page, report and model card is written with.

`text` formats numbers, lists and Markdown tables, and `templates` sets up Jinja.
"""
