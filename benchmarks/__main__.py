"""Runs every module here that has `run()`, or those that are named."""

from __future__ import annotations

import pkgutil
from importlib import import_module

import benchmarks
from benchmarks.measure import Benchmark, parser, report


def discover() -> dict[str, Benchmark]:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if not module.name.startswith("_")]
    modules = {name: import_module(f"benchmarks.{name}") for name in names}
    return {name: module.run for name, module in modules.items() if hasattr(module, "run")}


def main() -> None:
    found = discover()
    options = parser()
    options.prog = "python -m benchmarks"
    options.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(found)}; the default is all")
    given = options.parse_args()
    if unknown := [name for name in given.names if name not in found]:
        options.error(f"there is no benchmark {unknown[0]!r}. Choose from: {', '.join(found)}.")
    if absent := [path for path in given.logs if not path.exists()]:
        options.error(f"there is no log {absent[0]}. Check the path.")
    report({name: found[name] for name in given.names or found}, given.logs)


if __name__ == "__main__":
    main()
