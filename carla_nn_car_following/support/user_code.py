"""A user's own class, from a file or as an object: loading it, copying it, and calling it safely.

The code runs with the user's rights. Nothing here is a sandbox.
"""

import copy
import copyreg
import os
import pickle
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

from .errors import InputError, unknown
from .interrupts import interrupts_enforced

_PACKAGE_FOLDER = Path(__file__).parents[1]

# The folder to which each user's code has changed with os.chdir, by that code's module or class.
_folders: dict[object, str] = {}

# Objects of these modules wrap a lock, a file or a session. A copy would not work, or would close it.
_SHARED_WHOLE = {
    "concurrent",
    "logging",
    "multiprocessing",
    "onnxruntime",
    "queue",
    "subprocess",
    "tempfile",
    "threading",
}
_PLACEHOLDER = int, ()  # what the pickler writes for an object that it need not look into


@dataclass(frozen=True)
class UserClass:
    """A class from a file is sent to worker processes as source code. Any other class is pickled."""

    name: str
    role: str  # what messages call it, such as "controller"
    path: str = ""  # as the user wrote it
    source: bytes = b""
    given: Any = None  # a class or an instance, in place of a file
    arguments: tuple[tuple[str, Any], ...] = ()  # keyword arguments for the class

    @property
    def template(self) -> Any:
        """The class, or the instance that was given."""
        return getattr(_imported(self.role, self.path, self.source), self.name) if self.path else self.given

    @property
    def argument(self) -> str:
        """As the command line takes it."""
        return f"{self.path or 'FILE.py'}:{self.name}"

    def running(self, failure: str) -> AbstractContextManager[None]:
        """Put this around `instance` and around each call of the instance's methods."""
        if self.path:
            return running(failure, _imported(self.role, self.path, self.source))
        return running(failure, self.given if isinstance(self.given, type) else type(self.given))

    def instance(self) -> Any:
        template = self.template
        return template(**dict(self.arguments)) if isinstance(template, type) else independent_copy(template)


def names_a_file(argument: str) -> bool:
    """Whether the argument has the form FILE.py or FILE.py:Class."""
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
    """The names, without arguments, of those `methods` that the class or instance has."""
    names = [method.partition("(")[0] for method in methods]
    return [name for name in names if callable(getattr(template, name, None))]


@contextmanager
def running(failure: str, owner: object) -> Iterator[None]:
    """Around a user's code: whatever goes wrong in it becomes one line that starts with `failure`."""
    with interrupts_enforced(), folder_of(owner):
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise InputError(f"{failure}: {_described(error)}") from error


@contextmanager
def folder_of(owner: object) -> Iterator[None]:
    """An os.chdir in a user's code holds for that code, and does not change what our relative paths mean."""
    ours = working_folder()
    try:
        if owner in _folders:
            with suppress(FileNotFoundError):  # a temporary folder may be gone
                os.chdir(_folders.pop(owner))
        yield
    finally:
        if ours and (theirs := working_folder()) != ours:
            os.chdir(ours)
            _folders[owner] = theirs


def working_folder() -> str:
    try:
        return os.getcwd()  # noqa: PTH109 (a Path takes several times as long, in each tick)
    except FileNotFoundError:  # it was deleted
        return ""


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
    with running(f"cannot load the {role} {path}", module):
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def _described(error: BaseException) -> str:
    """The error in one line, with its last place in the user's own file."""
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE_FOLDER)]
    own = [frame for frame in foreign if frame.filename == foreign[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}{place}"


def independent_copy(instance: Any) -> Any:
    """A copy with its own state. It shares only what cannot be copied, such as an open file."""
    finder = _ResourceFinder()
    finder.dump(instance)
    finder.found.pop(id(instance), None)  # the instance itself must be copied, or all cars would share it
    return copy.deepcopy(instance, finder.found)  # deepcopy does not copy the objects in its memo


class _ResourceFinder(pickle.Pickler):
    """Finds the parts that cannot be copied. Pickle visits the same parts as deepcopy does."""

    def __init__(self) -> None:
        super().__init__(SimpleNamespace(write=len), protocol=4)
        self.found: dict[int, Any] = {}

    def reducer_override(self, value: Any) -> Any:
        if value is int:
            return NotImplemented
        # A generator is state, so it must not be shared. deepcopy will refuse it.
        if isinstance(value, (type, FunctionType, GeneratorType)):
            return _PLACEHOLDER
        kind = type(value)
        if kind.__module__.partition(".")[0] not in _SHARED_WHOLE:
            try:
                reducer = copyreg.dispatch_table.get(kind)
                parts = reducer(value) if reducer else value.__reduce_ex__(4)
                return _PLACEHOLDER if isinstance(parts, str) else parts
            except Exception:  # each library raises its own kind of error
                if hasattr(kind, "__deepcopy__"):
                    return _PLACEHOLDER
        self.found[id(value)] = value
        return _PLACEHOLDER
