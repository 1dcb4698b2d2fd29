"""A user's own class, from a file or as an object: loading it, and calling it safely.

The code runs with the user's rights. Nothing here is a sandbox.
"""

from __future__ import annotations

import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from .copying import independent_copy
from .errors import InputError, unknown

_PACKAGE_FOLDER = Path(__file__).parents[1]
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# Where users' code has gone with os.chdir, by its owner: the name of a file's module, or else the class.
_folders: dict[object, str] = {}
_owner: ContextVar[object] = ContextVar("owner", default=None)  # of the code that is running


@dataclass(frozen=True)
class UserClass:
    """One from a file travels to worker processes as its source; any other, as pickle takes it."""

    name: str
    role: str  # what messages call it, such as "controller"
    path: str = ""  # as the user wrote it
    source: bytes = b""
    given: Any = None  # a class or an instance, in place of a file

    @property
    def template(self) -> Any:
        """The class, or the instance that was given."""
        return getattr(_imported(self.role, self.path, self.source), self.name) if self.path else self.given

    def instance(self) -> Any:
        """A fresh one. It runs the user's code, so call it and its methods within `running`."""
        template = self.template
        kind = template if isinstance(template, type) else type(template)
        owner = _imported(self.role, self.path, self.source).__name__ if self.path else kind
        _enter_folder_of(owner)
        return _InOwnFolder(template() if template is kind else independent_copy(template), owner)


class _InOwnFolder:
    """Stands for an instance, and calls its methods in the folder that its code last changed to."""

    def __init__(self, instance: Any, owner: object) -> None:
        self._instance, self._owner = instance, owner

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copy and pickle ask before there is an instance
            raise AttributeError(name)
        found = getattr(self._instance, name)
        return partial(self._call, found) if callable(found) else found

    def _call(self, method: Any, *arguments: Any) -> Any:
        if _owner.get() != self._owner:  # once for all cars of a tick
            _enter_folder_of(self._owner)
        return method(*arguments)


def names_a_file(argument: str) -> bool:
    """Whether it reads FILE.py or FILE.py:Class."""
    return ".py:" in argument.lower() or argument.strip().lower().endswith(".py")


def load_class(what: object, role: str, methods: Sequence[str]) -> UserClass:
    """From "file.py:Class", from "file.py" if it holds one such class, or from a class or an instance.

    It must have exactly one of the `methods`, each written as it is declared: "accel(self, now)".
    """
    if isinstance(what, str):
        loaded = _from_file(what.strip(), role, methods)
    else:
        class_name = (what if isinstance(what, type) else type(what)).__name__
        loaded = UserClass(str(getattr(what, "name", class_name)), role, given=what)
    if len(methods_of(loaded.template, methods)) != 1:
        which = "exactly one of the methods" if len(methods) > 1 else "the method"
        raise InputError(f"{loaded.name} needs {which} {' and '.join(methods)}.")
    return loaded


def methods_of(template: Any, methods: Sequence[str]) -> list[str]:
    """The bare names of those that it has."""
    names = [method.partition("(")[0] for method in methods]
    return [name for name in names if callable(getattr(template, name, None))]


@contextmanager
def running(failure: str) -> Iterator[None]:
    """Around a user's code: whatever goes wrong in it becomes one line that starts with `failure`."""
    with _interrupts_get_through(), folder_restored():
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise InputError(f"{failure}: {_described(error)}") from error


@contextmanager
def folder_restored() -> Iterator[None]:
    """An os.chdir in a user's code must not change what our relative paths mean."""
    ours, token = working_folder(), _owner.set(None)
    try:
        yield
    finally:
        theirs, owner = working_folder(), _owner.get()
        _owner.reset(token)
        _folders.pop(owner, None)
        if ours and theirs != ours:
            os.chdir(ours)
            _folders[owner] = theirs


def _enter_folder_of(owner: object) -> None:
    _owner.set(owner)
    if folder := _folders.get(owner):
        with suppress(FileNotFoundError):  # a temporary one
            os.chdir(folder)


def working_folder() -> str:
    try:
        return os.getcwd()  # noqa: PTH109 (a Path takes several times as long, in each tick)
    except FileNotFoundError:  # it was deleted
        return ""


@contextmanager
def _interrupts_get_through() -> Iterator[None]:
    """Code that catches KeyboardInterrupt must not make us deaf.

    A caught one is raised again when the code returns. Until then, a second signal ends the process.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    found = {number: signal.getsignal(number) for number in _STOP_SIGNALS if in_main_thread}
    handlers: dict[int, Any] = {number: handler for number, handler in found.items() if callable(handler)}
    interrupted = False

    def receive(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        try:
            handlers[number](number, frame)
        except KeyboardInterrupt:
            interrupted = True
            for each in handlers:
                if (left := signal.signal(each, signal.SIG_DFL)) is not receive:
                    handlers[each] = left  # the handler has chosen what is to happen during the clean-up
            raise

    try:
        for number in handlers:
            signal.signal(number, receive)
        yield
    finally:
        for number in handlers:
            signal.signal(number, handlers[number])
        if interrupted:
            raise KeyboardInterrupt


def _from_file(argument: str, role: str, methods: Sequence[str]) -> UserClass:
    named = re.fullmatch(r"(.*\.py):(.*)", argument, re.IGNORECASE)
    path, name = (named[1], named[2].strip()) if named else (argument, "")
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the {role} {path}: {error.strerror}.") from error
    module = _imported(role, path, source)
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    own = [k for k, cls in classes.items() if cls.__module__ == module.__name__ and methods_of(cls, methods)]
    if name in classes or (not name and len(own) == 1):
        return UserClass(name or own[0], role, path, source)
    if not own:
        raise InputError(f"{path} has no class with a method {' or '.join(methods)}.")
    if name:
        raise InputError(f"{path}: {unknown('class', name, own)}")
    raise InputError(f"{path} holds {', '.join(own)}. Name one, as in {path}:{own[0]}.")


@cache
def _imported(role: str, path: str, source: bytes) -> ModuleType:
    file = Path(path).resolve()
    module = ModuleType(f"own_{role}_{_imported.cache_info().misses}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # it may import its neighbours, as a script can
    with running(f"cannot load the {role} {path}"):
        _enter_folder_of(module.__name__)
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def _described(error: BaseException) -> str:
    """One line, with the last place in the user's own file."""
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE_FOLDER)]
    own = [frame for frame in foreign if frame.filename == foreign[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}{place}"
