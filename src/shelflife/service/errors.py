"""Refusals that HTTP tells apart. On the command line each is plain bad input."""

from shelflife.errors import InputError


class NotFound(InputError):
    """No such decision, version or retraining."""


class Conflict(InputError):
    """The request contradicts what is stored."""


class TooLarge(InputError):
    """A body or a batch is past its limit."""


class Unstorable(InputError):
    """The database cannot hold some text."""


class Unavailable(InputError):
    """The store cannot be used just now. The same request may be sent again."""
