"""Applying an ordered list of rules. `benchmarks/rules.py` measures what each one earns."""

from collections.abc import Callable, Collection, Sequence

RulesOff = Collection[str]
"""The names of rules to leave out."""


def apply_rules[Subject](
    rules: Sequence[Callable[[Subject], Subject]], subject: Subject, off: RulesOff = ()
) -> Subject:
    """Each rule returns a changed copy of its subject, and alters nothing else."""
    for rule in rules:
        if rule.__name__ not in off:
            subject = rule(subject)
    return subject
