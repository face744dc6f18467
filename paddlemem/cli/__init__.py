"""The `paddlemem` command."""

import os
import sys
from collections.abc import Sequence

from paddlemem.cli.commands import COMMANDS
from paddlemem.cli.parser import parser, split_off_program
from paddlemem.core.errors import PaddlememError, message_of
from paddlemem.core.i18n import Translator
from paddlemem.session.arguments import language_asked_in
from paddlemem.session.live.screens import write_text


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    own_words, program = split_off_program(words) if words[:1] == ["run"] else (words, [])
    lang = language_asked_in(" ".join(own_words))
    root = parser(Translator(lang))
    try:
        arguments = root.parse_args(own_words)
        if arguments.command is None:
            root.print_help()
            return 0
        arguments.program = program
        return COMMANDS[arguments.command](arguments) or 0
    except PaddlememError as error:
        write_text(sys.stderr, f"paddlemem: {message_of(error, lang)}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `paddlemem report DIR | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
