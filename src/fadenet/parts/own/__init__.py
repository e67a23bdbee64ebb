"""Where all of a user's code is called, so that a kernel never differs from what NumPy would give.

A kernel holds only the NumPy calls that the code made while it was traced. Anything else that the
code does, such as reading a global or counting its calls, would be frozen at that moment. So:

    listeners   write those calls down, with their constant arguments, as a `tape`
    checks      run the code again against its tape, and on ordinary arrays, and refuse a difference
    state       watches a call for changes in Python's own objects, clocks and outside generators
    members     sends the methods of a user's class here; `services` does so for what they are given

A kernel is reused only while the code still follows its tape. That is the kernel's premise.
"""

from fadenet.parts.own.calls import answers, call_own
from fadenet.parts.own.members import guarded_attribute, own_code_in, traits
from fadenet.parts.own.tape import spell
