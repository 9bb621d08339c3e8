"""The process that runs one jq filter: `[program, object]` on stdin, the text on stdout."""

import json
import os
import sys

import jq


def main(limit: int) -> None:
    program, found = json.load(sys.stdin.buffer)
    # A filter from somebody's repository must not read the caller's $ENV.
    for name in list(os.environ):  # clear() leaves C's environ null on Python 3.15, which crashes jq
        del os.environ[name]
    text = ""
    try:
        for value in jq.compile(program).input_value(found):
            line = value if isinstance(value, str) else _as_json(value)
            text += line + "\n"
            if len(text) > limit + 1:  # the last line break doesn't count
                text = text[: limit + 1]  # enough for the caller to refuse it
                break
        else:
            text = text.strip()
    except ValueError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(text.encode())


def _as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, sort_keys=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
