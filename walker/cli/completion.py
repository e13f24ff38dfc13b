"""The command ``walker completion``."""

from __future__ import annotations

from collections.abc import Sequence

from argcomplete.shell_integration import shellcode

from walker._util.status import DONE
from walker.config.arguments import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker completion", "Print the script with which a shell completes walker's commands and options.")
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))
    print(shellcode(["walker"], shell=parser.parse(arguments).shell))
    return DONE
