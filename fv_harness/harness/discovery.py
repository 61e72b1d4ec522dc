"""Shows our tasks and backend to stock lm-eval, which has no plugin mechanism in 0.4.13.

`fv_harness.pth` calls `install` at every interpreter start, so this module imports next to
nothing, does its work only when lm-eval is imported, and never raises.

Python skips `.pth` files under `-S` and after `pip install --target`. There, `--include_path` finds the tasks.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _add_tasks(module: ModuleType) -> None:
    import functools
    import inspect

    from fv_harness._util.resources import shipped

    manager = module.TaskManager
    plugin_folders: Any = getattr(sys.modules[manager.__module__], "discover_plugin_task_paths", tuple)()
    if any(map(shipped("tasks").resolve().is_relative_to, plugin_folders)):
        return  # This lm-eval has found them through our entry point.
    original = manager.__init__
    signature = inspect.signature(original)

    @functools.wraps(original)
    def with_our_tasks(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        if call.arguments.get("include_defaults", True):
            theirs = call.arguments.get("include_path") or []
            # Later folders win, so the user's own tasks can replace ours.
            folders = theirs if isinstance(theirs, list | tuple) else [theirs]
            call.arguments["include_path"] = [str(shipped("tasks")), *folders]
        original(*call.args, **call.kwargs)

    manager.__init__ = with_our_tasks


def _add_backend(_module: ModuleType) -> None:
    from lm_eval.api.registry import model_registry

    if "fv" not in model_registry:
        model_registry.register("fv", target="fv_harness.harness.backend:VerifierBackend")


def _start_quickly(module: ModuleType) -> None:
    """Where the command names only tasks of ours, it need not spend seconds on lm-eval's 14,000."""
    import functools

    original = module.EvaluatorConfig.process_tasks

    @functools.wraps(original)
    def process_tasks(config: Any, metadata: dict[str, Any] | None = None) -> Any:
        from fv_harness._util.resources import shipped

        given = [config.tasks] if isinstance(config.tasks, str) else config.tasks
        names = list(dict.fromkeys(name for each in given for name in str(each).split(",")))
        ours = {path.stem for path in shipped("tasks").glob("*/*.yaml")}
        if config.include_path or not names or not ours.issuperset(names):
            return original(config, metadata)
        import gc

        from lm_eval.tasks import TaskManager

        from fv_harness.harness.mistakes import end_mistakes_in_one_line
        from fv_harness.harness.saving import check_output_path
        from fv_harness.runs.garbage import ALLOCATIONS_BETWEEN_COLLECTIONS

        gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
        end_mistakes_in_one_line()
        check_output_path(config.output_path)
        config.tasks, config.metadata = names, metadata or config.metadata
        return TaskManager(include_path=str(shipped("tasks")), include_defaults=False, metadata=config.metadata or {})

    module.EvaluatorConfig.process_tasks = process_tasks


def _fail_on_gaps(module: ModuleType) -> None:
    from fv_harness.harness.mistakes import failing_on_gaps

    module.Run._execute = staticmethod(failing_on_gaps()(module.Run._execute))


_PATCHES = {
    "lm_eval._cli.run": _fail_on_gaps,
    "lm_eval.tasks": _add_tasks,
    "lm_eval.models": _add_backend,
    "lm_eval.config.evaluate_config": _start_quickly,
}


class _Finder:
    """Lets the other finders find a module of `_PATCHES`, and patches it once it has run."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _PATCHES:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                try:
                    _PATCHES[name](module)
                except Exception as error:
                    print(f"fv_harness could not add itself to {name}: {error!r}", file=sys.stderr)

        spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def install() -> None:
    """Starts watching for lm-eval's import, unless `FV_NO_HOOK` is set."""
    if not os.environ.get("FV_NO_HOOK") and not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
