"""How parts declare their settings."""

from fadenet.parts.binding import Binding, Bound, Places
from fadenet.parts.memory import remembered
from fadenet.parts.numbers import Count, Length, Matrix, Numbers, Seed, Vector
from fadenet.parts.part import FilePath, OneOf, Part
from fadenet.parts.profiles import (
    Fraction,
    NonNegative,
    PerLink,
    Positive,
    Probability,
    Profile,
    Range,
    Real,
    Vectors,
)
