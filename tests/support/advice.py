"""Take the flags out of a refusal, and run the command again with them, as a user would."""

import shlex

from click.testing import CliRunner

import graphferry
from graphferry.cli import main


class Refused:
    """An export that has been refused. `inspect` must refuse it too, with the same advice."""

    def __init__(self, model, out, *flags):
        self.arguments, self.out = [str(model), *flags], out
        result = CliRunner().invoke(main, ["export", *self.arguments, "-o", str(out)], catch_exceptions=False)
        assert result.exit_code == 1, result.output
        self.message = result.stderr
        self.advice = _advice_in(self.message)
        if "--opset" not in flags:
            shown = CliRunner().invoke(main, ["inspect", *self.arguments], catch_exceptions=False).stdout
            assert "It cannot be exported" in shown
            assert [*_advice_in(shown).values()] == [*self.advice.values()]

    def flags(self, words):
        (flags,) = (flags for sentence, flags in self.advice.items() if words in sentence)
        return flags

    def follow(self, words, **placeholders):
        """Follow the advice whose sentence has these words. Return a function that runs the result."""
        flags = self.flags(words)
        for placeholder, text in placeholders.items():
            flags = flags.replace(placeholder, text)
        command = ["export", *self.arguments, "-o", str(self.out), *shlex.split(flags)]
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return graphferry.Session(self.out).run


def _advice_in(text):
    parts = (line.partition(":  --") for line in text.splitlines())
    return {sentence.strip(): f"--{flags}" for sentence, found, flags in parts if found}
