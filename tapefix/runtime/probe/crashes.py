"""Writes down the exception that ends the program, with the user's line that it came from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .places import calls_at, places_of
from .stacks import Frame, Stack, instruction, is_generated, package_of
from .syntax import callee_name


def describe_crash(error: BaseException) -> dict[str, Any] | None:
    """An exception as JSON values, or None if none of the user's code was running."""
    chain = list(_chain(error))
    tracebacks = [_user_frames(each) for each in chain]
    # TensorFlow rebuilds the traceback that it shows and loses the instructions, which the first one has.
    exact = {key: frame for frames in tracebacks for key, frame in frames.items()}
    longest = max(tracebacks, key=len)
    frames = tuple(exact[key] for key in reversed(longest))
    if not (places := places_of(Stack(frames))):
        return None
    return {
        "name": type(error).__name__,
        "text": "\n".join(map(str, chain)),
        "places": places,
        "callees": [callee_name(call) for call in calls_at(frames[0])],
        "translated": is_generated(frames[0].code),
    }


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, and those that a library raised it in place of. One that the user handled is over."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)


def _user_frames(error: BaseException) -> dict[int, Frame]:
    frames = {}
    entry = error.__traceback__
    while entry is not None:
        if not package_of(entry.tb_frame.f_code.co_filename):
            frames[id(entry.tb_frame)] = instruction(entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno)
        entry = entry.tb_next
    return frames
