"""Compiles the node's viper kernels with numba, for inputs large enough to repay numba's start-up."""

import sys
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from coldtwin_node import viper


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that makes no arrays. The machine code is kept on disk."""
    from numba import njit
    from numba.core.runtime.nrt import rtsys

    # Counting references to the arrays takes a kernel as long as its work does.
    dispatcher: Any = njit(cache=True, _nrt=False, no_cfunc_wrapper=True)(function)  # pyright: ignore[reportCallIssue]
    # Before it looks in its cache, numba imports its whole compiler, and SciPy: 0.2 s. Stored code needs
    # at most the runtime, and a miss still sets up the rest.
    rtsys.initialize(dispatcher.targetctx)
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return dispatcher


def is_on() -> bool:
    return viper.micropython.viper is compiled


@cache
def compile_kernels() -> None:
    """Swap in the compiled form of every kernel, loaded now or later. Results do not change."""
    viper.micropython.viper = staticmethod(compiled)  # pyright: ignore[reportAttributeAccessIssue]
    for name, module in list(sys.modules.items()):
        if name.startswith("coldtwin_node."):
            for attribute, value in list(vars(module).items()):
                if isinstance(value, FunctionType) and hasattr(value, "is_kernel"):
                    setattr(module, attribute, compiled(value))
