"""A parallel `map` with bounded memory use."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice


def map_with_prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Generator[Result]:
    """Apply a function in threads, at most `thread_count + 1` items ahead of the consumer.

    Args:
        function: The function to apply.
        items: Its arguments, which are consumed lazily.
        thread_count: The number of threads.

    Yields:
        The results, in the order of `items`.
    """
    with ThreadPoolExecutor(thread_count) as pool:
        futures = (pool.submit(function, item) for item in items)
        pending_futures = deque(islice(futures, thread_count + 1))
        while pending_futures:
            result = pending_futures.popleft().result()
            pending_futures.extend(islice(futures, 1))
            yield result
