"""gk.devices."""

import ctypes

from ._library import any_context, decode, lib

_FactFn = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)


def devices() -> dict[str, str]:
    """The lines of `gkrun --devices`: what gk was built for, what it finds, and which modes are "ready".

    It starts CUDA on every GPU.
    """
    facts: dict[str, str] = {}
    note = _FactFn(lambda _, name, text: facts.update({decode(name): decode(text)}))
    with any_context() as context:
        context.check(lib.devices(context.handle, note, None))
    return facts
