"""Which tests depend on real time, told from the code that they and their fixtures reach."""

import inspect
from functools import cache
from types import CodeType

# Code that names one of these waits, has a deadline, or works beside something that does.
_WORDS = {"sleep", "monotonic", "monotonic_ns", "timeout", "Thread", "Popen", "openpty", "select"}
_WORDS |= {"socket", "httpx", "sync_playwright", "rclpy"}
# Arguments that start a cluster, whose parts give each other up after a silence.
_CLUSTERS = ("ray", "torch.distributed.run")
# The tests' own code, and the packages that keep time themselves.
_FOLLOWED = {"test", "support", "neo_arms", "neo_core", "neo_policy", "neo_record"}
_FOLLOWED |= {"neo_tactile", "neo_tacumi", "neo_teleop"}


def realtime_cause(item):
    """Where the test meets real time, or None."""
    if "ros_domain" in item.fixturenames:
        return "ros_domain"
    fixtures = [it.func for found in item._fixtureinfo.name2fixturedefs.values() for it in found]
    test = getattr(getattr(item.function, "hypothesis", None), "inner_test", item.function)
    waiting, seen = [inspect.unwrap(it) for it in (test, *fixtures)], set()
    while waiting:
        if (code := waiting.pop()) not in seen:
            seen.add(code)
            words, reached = _read(code)
            if found := words & {*_WORDS, *_CLUSTERS}:
                return f"{min(found)} in {code.__module__}.{code.__qualname__}"
            waiting += reached
    return None


@cache
def _read(code):
    """The names in a function or class, and the functions and classes that it leads to."""
    if inspect.isclass(code):
        return set(), _followed([*vars(code).values(), *code.__bases__])
    words = set(_words(code.__code__))
    return words, _followed(code.__globals__.get(word) for word in words)


def _words(code):
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        elif isinstance(constant, tuple):  # Keyword arguments are among these.
            yield from constant
        elif isinstance(constant, str):
            yield from (word for word in constant.split() if word in _CLUSTERS)


def _followed(values):
    found = (inspect.unwrap(it) for it in values if callable(it))
    found = (it for it in found if inspect.isfunction(it) or inspect.isclass(it))
    return [it for it in found if str(it.__module__).partition(".")[0] in _FOLLOWED]
