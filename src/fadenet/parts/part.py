"""The base of everything that a scenario describes."""

import ast
import functools
import inspect
import itertools
import operator
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_args

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from fadenet.engine import Table, TreeNode
from fadenet.errors import InputError, suggest, within
from fadenet.parts.binding import Binding, Bound, Places
from fadenet.parts.messages import explain
from fadenet.parts.own import guarded_attribute, traits

if TYPE_CHECKING:  # which cannot follow a call of type()
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

_FOLDER: ContextVar[Path] = ContextVar("fadenet.folder", default=Path())


def _located(path: Path) -> Path:
    return (_FOLDER.get() / path).parent.resolve() / path.name


FilePath = Annotated[Path, AfterValidator(_located)]  # that a scenario names, made absolute


class PerPlace:
    """Marks a field that has a value at each node or link."""

    rank = 0  # how many dimensions one value has


def family(base: type[Any]) -> list[Any]:
    """A class, and all that derive from it."""
    return [base, *(kind for subclass in base.__subclasses__() for kind in family(subclass))]


class _Explaining(ModelMetaclass):
    """Explains the faults of `Part(...)`. With an `__init__` for that, checks would run twice."""

    def __call__(cls: Any, /, *arguments: Any, **settings: Any) -> Any:
        if arguments and cls.__init__ is BaseModel.__init__:
            example = "".join(f"{name}=…" for name in list(cls.model_fields)[:1])
            raise InputError(f"give each setting by its name, as in {cls.__name__}({example})")
        try:
            return super().__call__(*arguments, **settings)
        except ValidationError as error:
            raise explain(error) from None


class Part(BaseModel, TreeNode, metaclass=_Explaining):
    """Validated, immutable settings, and the functions that use them."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        arbitrary_types_allowed=True,
    )
    kind: ClassVar[str] = ""
    # Seeds its drawn settings, so stored scenarios depend on it. It must never change.
    profile_name: ClassVar[str] = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._refuse_hiding_settings()
        if "kind" not in vars(cls):  # a user's class goes by its name
            cls.kind = "" if cls.is_built_in() else cls.__name__
        if not cls.is_built_in():
            cls.__getattribute__ = guarded_attribute  # type: ignore[method-assign]
        if "profile_name" not in vars(cls) and not cls.is_built_in():
            cls.profile_name = cls.default_profile_name()

    @classmethod
    def _refuse_hiding_settings(cls) -> None:
        """A setting would be found in place of a method or a flag of the same name."""
        for name, annotation in inspect.get_annotations(cls).items():
            owner = next((base for base in cls.__mro__[1:] if name in vars(base)), None)
            is_ours = owner is not None and issubclass(owner, Part)
            if is_ours and name[0] != "_" and "ClassVar" not in str(annotation):
                raise InputError(
                    f"the class {cls.__name__} cannot have a setting of this name, since its "
                    f"base uses `{name}` itself; choose another, such as {name}_value",
                    name,
                )

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("fadenet.")

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """The subclasses that a scenario can name. A user's class cannot hide a built-in one."""
        found = [kind for kind in family(cls) if kind.kind]
        return {kind.kind: kind for kind in sorted(found, key=lambda kind: kind.is_built_in())}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        for key in data:
            if key not in cls.model_fields:
                hint = suggest(key, cls.model_fields) if cls.model_fields else "none is expected"
                raise InputError(f"unknown key; {hint}", str(key))
        return {key: value for key, value in data.items() if value is not None}  # None is "not set"

    @classmethod
    def parse(cls, data: object, folder: Path | None = None) -> Self:
        """From nested dicts, with the keys of a scenario file. Paths are relative to `folder`."""
        token = _FOLDER.set(folder or _FOLDER.get())
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise explain(error) from None
        finally:
            _FOLDER.reset(token)

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        """Each key is described by its docstring. Pydantic could read those, but at every start."""
        for default in (field.default for field in cls.model_fields.values()):
            if isinstance(default, Part):  # before 2.14, pydantic cannot write one that is deferred
                default.model_rebuild()
        described: dict[str, Any] = handler(schema)
        keys = handler.resolve_ref_schema(described).get("properties", {})
        for base in reversed([b for b in cls.__mro__ if issubclass(b, Part) and b.is_built_in()]):
            (definition,) = ast.parse(inspect.getsource(base)).body
            for field, note in itertools.pairwise(getattr(definition, "body", [])):
                name = getattr(getattr(field, "target", None), "id", None)
                if name in keys and isinstance(note, ast.Expr):
                    keys[name]["description"] = ast.literal_eval(note.value)
        return described

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and self.model_dump() == other.model_dump()

    def _traits(self) -> object:
        return traits(self)

    @classmethod
    def default_profile_name(cls) -> str:
        """For a user's class."""
        return cls.__name__

    @classmethod
    def profile_label(cls, key: str) -> str:
        """What keeps this setting's drawn values independent of those of other settings."""
        return f"{cls.profile_name}.{key}"

    @classmethod
    def overrides(cls, method: str) -> bool:
        """Whether a class below the first to have this method has its own."""
        return sum(method in vars(base) for base in cls.__mro__) > 1

    @classmethod
    def _check_return(cls, method: str, result: Any, first: Any) -> None:
        """Raise `InputError` if a user's method cannot give this for that first argument."""

    def lacking(self, method: str) -> InputError:
        """To raise from a method that each subclass must write."""
        return InputError(f"the class {type(self).__name__} needs a method `{method}`")

    def bind(self, places: Places, size: int = 0, model: object = None) -> Bound[Self]:
        """The part on these nodes or links. Raises `InputError` if it does not fit them.

        Each number becomes a table, and each part inside is bound too. See `Binding` for the rest.
        """
        tables = self._tables(Binding(places, size, model))
        for name, field in type(self).model_fields.items():
            if name in tables or (value := getattr(self, name)) is None:
                continue
            ranks = [marker.rank for marker in field.metadata if isinstance(marker, PerPlace)]
            with within(name):
                if ranks or isinstance(value, float):
                    tables[name] = Table(places.values_of(value, self.profile_label(name), *ranks))
                elif isinstance(value, Part):
                    tables[name] = value.bind(places, size, model)
        return Bound(self).replace(**tables)

    def _tables(self, to: Binding) -> dict[str, object]:
        """For `bind`: the settings that a class binds in its own way, and what it derives."""
        return {}


def _as_plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


class OneOf:
    """Marks a field that takes any subclass of its type: an instance, or a table with a `kind`.

    A bare name stands for a table with nothing but that kind. A list stands for `several` of
    them, or for the kind and the key in `list_as`.
    """

    def __init__(
        self, base: type[Part], list_as: tuple[str, str] | None = None, several: bool = False
    ) -> None:
        self.base, self.list_as, self.several = base, list_as, several
        self.optional = False

    def _validate(self, value: object) -> Part | tuple[Part | None, ...] | None:
        if self.several and isinstance(value, list | tuple):
            return tuple(self._validate_one(item, f"[{k}]") for k, item in enumerate(value))
        return self._validate_one(value, "")

    def _validate_one(self, value: object, key: str) -> Part | None:
        with within(key):
            return self.build(value)

    def build(self, value: object) -> Part | None:
        if (value is None and self.optional) or isinstance(value, self.base):
            return value
        if isinstance(value, str):
            value = {"kind": value}
        elif self.list_as and isinstance(value, list | tuple | np.ndarray):
            value = {"kind": self.list_as[0], self.list_as[1]: value}
        kinds = self.base.kinds()
        if isinstance(value, type):
            raise InputError(f"found a class; expected one made from it, as in {value.__name__}(…)")
        if not isinstance(value, Mapping):
            raise InputError(f"found {value!r:.60}; expected a name, or a table with a kind")
        settings = dict(value)
        kind = settings.pop("kind", "")
        if not isinstance(kind, str) or kind not in kinds:
            found = f"found {kind!r}" if kind else "this key is required"
            hint = suggest(kind, kinds)
            if str(kind) != str(kind).lower() and str(kind).lower() not in kinds:
                hint = "a class of your own must be imported first, as --plugin FILE.py does"
            raise InputError(f"{found}; {hint}", "kind")
        return kinds[kind].parse(settings)

    def _dump(self, part: Any, info: core_schema.SerializationInfo) -> Any:
        if isinstance(part, tuple):
            return [self._dump(item, info) for item in part]
        # A user's part may hold arrays, or anything else.
        settings = part and part.model_dump(mode=info.mode, exclude_none=True, fallback=_as_plain)
        return part and {"kind": part.kind, **settings}

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        self.optional = type(None) in get_args(source)
        dump = core_schema.plain_serializer_function_ser_schema(self._dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(self._validate, serialization=dump)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        kinds = {name: kind for name, kind in self.base.kinds().items() if kind.is_built_in()}
        options: list[dict[str, Any]] = [{"enum": list(kinds)}]
        options += [{"type": "array"}] if self.list_as else []
        for name, kind in kinds.items():
            options.append(schema_of(handler, kind))
            table = handler.resolve_ref_schema(options[-1])
            table["properties"]["kind"] = {"const": name}
            table["required"] = list(dict.fromkeys(["kind", *table.get("required", [])]))
        listed = [{"type": "array", "items": {"anyOf": options}}] if self.several else []
        return {"anyOf": options + listed}


def schema_of(handler: Any, *types: Any) -> dict[str, Any]:
    """The JSON Schema of a union of types, with its definitions added to the document."""
    adapter: TypeAdapter[Any] = TypeAdapter(functools.reduce(operator.or_, types))
    adapter.rebuild()
    return dict(handler.generate_json_schema.generate_inner(adapter.core_schema))
