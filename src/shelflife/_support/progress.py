"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int], None]  # the question at hand, its fits done, its fits asked for so far


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress | None]:
    """The bar shows only on a terminal, and leaves no trace."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not (wanted and console.is_terminal):
        yield None
        return
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("preparing", total=None)
        yield lambda question, done, total: bar.update(
            task, description=question, completed=done, total=total
        )
