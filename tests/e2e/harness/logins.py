"""For tests of logins: a stand-in for the person, and servers that ask them things."""
import json
import sys

from .scripted import Script


class Askpass:
    """An SSH_ASKPASS helper for every later client. It gives `answers` in order and then repeats
    the last; None declines. `asked` is each prompt so far."""

    def __init__(self, lab, *answers):
        self._log = lab.folder / "asked"
        self._log.write_text("")
        helper = lab.folder / "askpass"
        helper.write_text(f"""#!{sys.executable} -IS
import json, sys
with open({str(self._log)!r}, "r+") as log:
    count = len(log.readlines())
    print(json.dumps(sys.argv[1]), file=log)
answer = {answers!r}[min(count, {len(answers) - 1})]
sys.exit(1) if answer is None else print(answer)
""")
        helper.chmod(0o755)
        lab.env.update(SSH_ASKPASS=str(helper), SSH_ASKPASS_REQUIRE="force")

    @property
    def asked(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]


def say_ok(process):
    """A process_factory."""
    process.stdout.write(b"ok\n")
    process.exit(0)


def challenger(*rounds, name="", instruction=""):
    """A Script that takes only keyboard-interactive. Each round is a list of (question, echo,
    right answer). It counts wrong tries in `refusals`."""
    class Challenger(Script):
        refusals = 0

        def public_key_auth_supported(self):
            return False

        def kbdint_auth_supported(self):
            return True

        def _next_round(self):
            self._now = self._left.pop(0)
            return name, instruction, "", [question[:2] for question in self._now]

        def get_kbdint_challenge(self, username, lang, submethods):
            self._left = list(rounds)
            return self._next_round()

        def validate_kbdint_response(self, username, responses):
            if list(responses) != [question[2] for question in self._now]:
                Challenger.refusals += 1
                return False
            return self._next_round() if self._left else True
    return Challenger


def failure(hawser, *arguments, **options):
    """The error of `hawser exec ARGUMENTS true`, which must not start."""
    result, = hawser("exec", "--json", *arguments, "true", code=255, **options).json("result")
    assert result["outcome"] == "not_started"
    return result["error"]
