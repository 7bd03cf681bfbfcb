"""The threads of numerical libraries, which every fit limits to one so that results do not depend on cores."""

from functools import cache

from threadpoolctl import ThreadpoolController

thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds
