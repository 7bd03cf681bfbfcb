"""Compiled loops that produce and consume rows of a kernel matrix.

BLAS would find distances as |x|² − 2x·z + |z|², which cancels badly in float32, and would bring
threads of its own. Here each entry is summed from the differences, always in the same order, so it
depends on its two points and on nothing else.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled

PRODUCT, DISTANCE, GAUSSIAN = range(3)

# A tile of 6 rows by two vectors stays in registers: 12 sums, 2 columns and a spare or two.
_TILE_ROWS = 6
_PANEL_BYTES = 128 if binding.get_host_cpu_features().get("avx512f") else 64
STRIP = 256  # columns
_CACHED_BYTES = 1 << 17  # panels that stay in the second-level cache while all rows pass over them


def padded(count: int) -> int:
    """The length of an output row: whole panels in either precision."""
    return -(-count // 32) * 32


def pack(points: Floats) -> Floats:
    """Lay points out as (panel, feature, point in panel), the order in which `fill` reads them."""
    count, features = points.shape
    whole = np.zeros((padded(count), features), points.dtype)
    whole[:count] = points
    return np.ascontiguousarray(whole.reshape(-1, _PANEL_BYTES // points.itemsize, features).swapaxes(1, 2))


def _tile(subtract: bool) -> Any:
    """Six queries against one panel, in LLVM's portable vectors: Numba will not keep sums in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        queries, first, panels, panel, out, slots = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        bits = signature.args[0].dtype.bitwidth
        lanes = _PANEL_BYTES * 8 // bits
        vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), lanes)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f{bits}"
        )
        count, features = cgutils.unpack_tuple(builder, queries.shape)
        integer = count.type

        def entry(array: Any, row: Any, width: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(row, width), column)])

        def spread(value: Any) -> Any:
            one = builder.insert_element(vector(None), value, integer(0))
            return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))

        # Past the last query the tile repeats it, so no other code is needed for the edge.
        last = builder.sub(count, integer(1))
        rows = [builder.add(first, integer(step)) for step in range(_TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, features) as loop:
            line = builder.add(builder.mul(panel, features), loop.index)
            source = builder.bitcast(entry(panels, line, integer(lanes), integer(0)), vector.as_pointer())
            columns = builder.load(source, align=bits // 8)
            for row, total in zip(rows, sums, strict=True):
                query = spread(builder.load(entry(queries, row, features, loop.index)))
                factors = [builder.fsub(columns, query)] * 2 if subtract else [columns, query]
                builder.store(builder.call(multiply_add, [*factors, builder.load(total)]), total)
        width = cgutils.unpack_tuple(builder, out.shape)[1]
        for row, total in zip(rows, sums, strict=True):
            slot = builder.load(builder.gep(slots.data, [row]))
            target = entry(out, slot, width, builder.mul(panel, integer(lanes)))
            builder.store(builder.load(total), builder.bitcast(target, vector.as_pointer()), align=bits // 8)

    def typed(_: Any, queries: Any, first: Any, panels: Any, panel: Any, out: Any, slots: Any) -> Any:
        return types.void(queries, types.intp, panels, types.intp, out, slots), generate

    return intrinsic(typed)


_product_tile, _distance_tile = _tile(subtract=False), _tile(subtract=True)


@compiled(fastmath=True, inline="always")
def _decay(value: Any) -> Any:
    """exp(−value) to float32 precision, in a form that vectorises."""
    power = min(np.float32(value), np.float32(35)) * np.float32(-1.4426950409)
    whole = np.floor(power + np.float32(0.5))
    rest = power - whole
    series = np.float32(1.3400432e-3) + rest * np.float32(1.5469732e-4)  # 2 ** rest, for |rest| ≤ 1/2
    series = np.float32(9.6180253e-3) + rest * series
    series = np.float32(5.5503272e-2) + rest * series
    series = np.float32(2.4022651e-1) + rest * series
    series = np.float32(6.9314721e-1) + rest * series
    series = np.float32(1) + rest * series
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled(fastmath=True)
def fill(queries: Floats, panels: Floats, measure: int, out: Floats, slots: Ints) -> None:
    """Write each query's products, squared distances or Gaussians into row `slots[query]` of `out`.

    All arrays are C-contiguous, the three of floats share a type, and `out` is `padded` wide.
    """
    count, features, lanes = panels.shape
    stride = max(1, min(32, _CACHED_BYTES // (features * _PANEL_BYTES)))
    for start in range(0, count, stride):
        stop = min(count, start + stride)
        for first in range(0, len(queries), _TILE_ROWS):
            for panel in range(start, stop):
                if measure == PRODUCT:
                    _product_tile(queries, first, panels, panel, out, slots)
                else:
                    _distance_tile(queries, first, panels, panel, out, slots)
            if measure == GAUSSIAN:
                for query in range(first, min(len(queries), first + _TILE_ROWS)):
                    values = out[slots[query], start * lanes : stop * lanes]
                    for column in range(len(values)):
                        values[column] = _decay(values[column])


@compiled(fastmath=True)
def add_gaussians(
    queries: Floats, panels: Floats, factors: Floats, total: Floats, start: int, stop: int
) -> None:
    """As `add_rows`, for float32 rows that are worked out on the way. `start` is a multiple of `STRIP`."""
    lanes = panels.shape[2]
    distances, sums = np.empty((_TILE_ROWS, STRIP), np.float32), np.empty(STRIP, np.float32)
    slots = np.arange(_TILE_ROWS)
    for left in range(start, stop, STRIP):
        part, strip = total[left : min(stop, left + STRIP)], panels[left // lanes : (left + STRIP) // lanes]
        for first in range(0, len(queries), _TILE_ROWS):
            some = queries[first : first + _TILE_ROWS]
            for panel in range(len(strip)):
                _distance_tile(some, 0, strip, panel, distances, slots)
            for column in range(STRIP):
                sums[column] = 0
            for query in range(len(some)):
                values, factor = distances[query], np.float32(factors[first + query])
                for column in range(len(strip) * lanes):
                    sums[column] += factor * _decay(values[column])
            for column in range(len(part)):
                part[column] += sums[column]


@compiled()
def add_rows(rows: Floats, slots: Ints, factors: Floats, total: Floats, start: int, stop: int) -> None:
    """Add columns `start:stop` of `factors @ rows[slots]` to the same part of `total`."""
    part = total[start:stop]
    fours = len(slots) // 4 * 4
    for at in range(0, fours, 4):  # four at a time, so that `total` is read and written less often
        one, two = rows[slots[at], start:stop], rows[slots[at + 1], start:stop]
        three, four = rows[slots[at + 2], start:stop], rows[slots[at + 3], start:stop]
        by_one, by_two, by_three, by_four = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
        for column in range(len(part)):
            part[column] += (by_one * one[column] + by_two * two[column]) + (
                by_three * three[column] + by_four * four[column]
            )
    for at in range(fours, len(slots)):
        one, by_one = rows[slots[at], start:stop], factors[at]
        for column in range(len(part)):
            part[column] += by_one * one[column]


@compiled(fastmath=True)
def weigh_rows(rows: Floats, slots: Ints, factors: Floats, bounds: Ints, out: Floats) -> None:
    """`out[i, s, f]` is row `slots[i]` times `factors[f]`, summed over the columns of segment `s`."""
    for at in range(len(slots)):
        for segment in range(len(bounds) - 1):
            values = rows[slots[at], bounds[segment] : bounds[segment + 1]]
            for factor in range(len(factors)):
                weights = factors[factor, bounds[segment] : bounds[segment + 1]]
                total = 0.0
                for column in range(len(values)):
                    total += values[column] * weights[column]
                out[at, segment, factor] = total
