"""What every result can do."""

import os

from shelflife._support.arrays import PlainData
from shelflife._support.atomic import write_text
from shelflife._support.plain import plain
from shelflife.report.summary import Summary
from shelflife.report.text import summary_text


class Reportable:
    def summary(self) -> Summary:
        raise NotImplementedError

    def to_dict(self) -> PlainData:
        """JSON values only, under the names of the attributes."""
        return dict(plain(self))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one offline page, also written to `path` if that is given."""
        from shelflife.report.page import render_report  # matplotlib is slow to import

        page = render_report(self.summary())
        if path is not None:
            write_text(path, page)
        return page

    def __repr__(self) -> str:
        return summary_text(self.summary())

    def _repr_html_(self) -> str:
        from shelflife.report.page import framed

        return framed(self.to_html())
