"""The ways to answer a question. They see only outcomes, and import nothing but `qlearn.base`.

`loop` runs them, and `registry` knows them by name.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"amplified.race": ["SequentialRace"]}
)
