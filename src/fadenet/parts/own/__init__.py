"""The door through which all of a user's code is called, and what is checked there."""

from fadenet.parts.own.calls import answers, call_own
from fadenet.parts.own.members import guarded_attribute, own_code_in, traits
from fadenet.parts.own.tape import spell
