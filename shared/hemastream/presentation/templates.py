"""The one Jinja set-up. Every value is escaped unless marked as markup."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hemastream.presentation.text import percent, probability


def templates_of(package: str) -> Environment:
    """The templates in a package's `templates` folder. A name that is not defined is an error."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(percent=percent, probability=probability)
    return environment
