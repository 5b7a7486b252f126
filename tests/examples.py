"""Running the examples of a Markdown page."""

import importlib
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

from recbole_gencf.cli import main


def run_examples(text, monkeypatch, more_flags=(), **placeholders):
    """Run its `python` and `sh` blocks in order. One that starts with `# name.py` is added to that file."""
    blocks = re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL)
    assert blocks
    script = ModuleType("example")  # a real module, so that a checkpoint can name a class that an example defines
    monkeypatch.setitem(sys.modules, script.__name__, script)
    monkeypatch.syspath_prepend(Path.cwd())
    for language, code in blocks:
        if named := re.match(r"# (\w+)\.py\n", code):
            with Path(f"{named[1]}.py").open("a") as file:
                file.write(code)
            sys.modules.pop(named[1], None)
            importlib.invalidate_caches()
        elif language == "python":
            exec(code, vars(script))
        else:
            for line in code.replace("\\\n", "").splitlines():
                words = [re.sub("[A-Z_]{9,}", lambda name: placeholders[name[0]], w) for w in shlex.split(line, True)]
                assert main([*words[1:], *(more_flags if words[1] in ("train", "compare") else ())]) == 0, line
