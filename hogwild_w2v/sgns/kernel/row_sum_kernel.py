"""The compiled equivalent of `sgns.row_sums.sum_row_segments`."""

from numba import cfunc, types

from hogwild_w2v.sgns.kernel.argument_type import StructType
from hogwild_w2v.sgns.kernel.arguments import RowSumArguments
from hogwild_w2v.sgns.kernel.rows import add_row
from hogwild_w2v.sgns.kernel.simd import advance, prefetch_to_read
from hogwild_w2v.sgns.model import CACHE_LINE_FLOATS

_PREFETCH_DISTANCE = 12  # in rows


@cfunc(types.void(StructType(RowSumArguments)), error_model="numpy")
def entry(args: RowSumArguments) -> None:
    """Add each segment's rows of `args.matrix` to its row of `args.sums`."""
    last = args.starts[args.segment_count] - 1
    for segment in range(args.segment_count):
        total = advance(args.sums, segment * args.stride)
        for index in range(args.starts[segment], args.starts[segment + 1]):
            row = advance(args.matrix, args.members[index] * args.stride)
            prefetched_row = advance(args.matrix, args.members[min(index + _PREFETCH_DISTANCE, last)] * args.stride)
            for column in range(0, args.stride, CACHE_LINE_FLOATS):
                prefetch_to_read(advance(prefetched_row, column))
            add_row(args, total, row, 1.0)
