import pytest
import xlsxwriter

from shelflife import InputError, read_table


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Write each keyword's rows as a sheet of that name."""

    def workbook(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return path

    return workbook


@pytest.fixture
def refusal():
    """The message with which a source is refused."""

    def refusal(source, **options):
        with pytest.raises(InputError) as caught:
            read_table(source, **options)
        return str(caught.value)

    return refusal
