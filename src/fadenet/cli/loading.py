"""From the command's arguments to a scenario."""

import importlib.util
import sys
import tomllib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fadenet.cli import startup
from fadenet.cli.failures import PLUGIN_PREFIX, plugin_fault
from fadenet.errors import BACKSLASHES, InputError, within

if TYPE_CHECKING:
    from fadenet.scenario import Scenario
    from fadenet.verbs.run.formula.values import Formula


def load_plugin(path: Path, option: str = "--plugin") -> ModuleType:
    """Run a user's file, whose classes a scenario can then name."""
    name = PLUGIN_PREFIX + path.stem
    specification = importlib.util.spec_from_file_location(name, path.absolute())
    if not (specification and specification.loader and path.is_file()):
        raise InputError("found no Python file of this name", option, str(path))
    sys.modules[name] = importlib.util.module_from_spec(specification)
    sys.path.append(str(path.absolute().parent))  # as a script would, it can import its neighbours
    try:
        specification.loader.exec_module(sys.modules[name])
    except Exception as error:
        raise plugin_fault(error) or InputError(str(error), file=str(path)) from None
    return sys.modules[name]


def load_formula(path: Path, plugins: list[Path] | None) -> "Formula":
    """The function `formula` of a user's file, which is not run again if it is a plugin too."""
    loaded = [x for x in plugins or () if x.resolve() == path.resolve()]
    module = (
        sys.modules[PLUGIN_PREFIX + loaded[0].stem] if loaded else load_plugin(path, "--formula")
    )
    if not hasattr(module, "formula"):
        raise InputError("found no function formula(given) in it", "--formula", str(path))
    return module.formula


def parse_value(text: str) -> object:
    """A TOML value. A bare word is text, since the shell takes its quotes away."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        if text.startswith(("[", "{", '"', "'")):
            hint = f"; {BACKSLASHES}" if "\\" in text else ""
            raise InputError(f"found {text!r:.60}; expected a TOML value{hint}") from None
        return text


def key_and_text(setting: str, option: str) -> tuple[str, str]:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not (key and equals):
        raise InputError(f"found {setting!r}; expected KEY=VALUE, as in links.loss=0.2", option)
    return key, text


def parse_settings(settings: list[str] | None, option: str = "--set") -> dict[str, object]:
    parsed = {}
    for setting in settings or ():
        key, text = key_and_text(setting, option)
        with within(f"{option} {key}"):
            parsed[key] = parse_value(text)
    return parsed


def read_scenario(
    path: Path,
    settings: list[str] | None = None,
    plugins: list[Path] | None = None,
    **simulation: Any,
) -> "Scenario":
    """The file's scenario, after `--plugin`, `--set`, and the `[simulation]` values given."""
    from fadenet.scenario import with_settings
    from fadenet.scenario.files import load_with

    given = {f"simulation.{key}": x for key, x in simulation.items() if x is not None}
    changes = parse_settings(settings) | given
    startup.end()
    for plugin in plugins or ():
        load_plugin(plugin)
    return with_settings(load_with(path, changes), **simulation)  # which refuses a swept one


def referenced_files(path: Path, settings: list[str] | None) -> list[str]:
    """The files whose values `read_scenario` takes in."""
    from fadenet.scenario.files import read_toml
    from fadenet.scenario.references import files_in

    return files_in(read_toml(path) | parse_settings(settings))
