"""hf-nar serve"""

import argparse
import os
import sys
from collections.abc import Iterable
from typing import Any

from . import options

try:
    from ..server.running import Server, listen
    from ..server.service import Service
    from ..server.settings import PairSettings, Settings
except ModuleNotFoundError as error:
    raise ImportError(
        f"The server needs {error.name}. In a clone of hf-nar, run: pip install '.[serve]'"
    ) from error

_SERVER_OPTIONS = ("host", "port", "uploads")
_LOADING_OPTIONS = ("model", "device", "dtype")


def run(arguments: argparse.Namespace) -> None:
    settings = _settings(arguments)
    loaded: dict[tuple[Any, ...], Any] = {}

    def load_model(pair: PairSettings) -> Any:
        key = tuple(getattr(pair, name) for name in _LOADING_OPTIONS)
        if key not in loaded:
            loaded[key] = options.load_model(argparse.Namespace(**dict(pair)))
        return loaded[key]

    with listen(settings.host, settings.port) as listener:
        service = Service(settings, load_model)
        for customer in service.customers:
            for pair in customer.pairs:
                _say(f"{customer.name}: {pair.summary}" if arguments.settings else pair.summary)
        server = Server(service)
        server.take_over_process()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        _say(f"Serving on http://{host}:{listener.getsockname()[1]}/ (Ctrl+C stops)")
        server.work(listener)


def _settings(arguments: argparse.Namespace) -> Settings:
    server, pair = _given(arguments, _SERVER_OPTIONS), _given(arguments, PairSettings.model_fields)
    if arguments.settings:
        if clashing := list(pair | _given(arguments, ["api_key"])):
            raise ValueError(f"With --settings, --{clashing[0].replace('_', '-')} belongs in the file.")
        if "uploads" in server:
            server["uploads"] = os.path.abspath(os.path.expanduser(server["uploads"]))
        return Settings.read(arguments.settings, server)
    if not arguments.model:
        raise ValueError("Give --model or --settings.")
    key = (os.environ.get("HF_NAR_API_KEY") or None) if arguments.api_key is None else arguments.api_key
    return Settings.of(server | {"customers": {"default": {"api_key": key, "pairs": [pair]}}})


def _given(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _say(message: str) -> None:
    print(f"hf-nar: {message}", file=sys.stderr, flush=True)
