"""Ray, which carries trials and their files to a cluster's nodes. src/flows/cluster decides which goes where."""

import json
import logging
import socket
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from burnish import _core
from burnish._workflows.handles import held, hold, release

# For each file, its name and the references to its pieces in Ray's object store.
Shipment = list[tuple[str, list[Any]]]

_PIECE_BYTES = 64 << 20
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_ANSWER = 300

# On a node: those of the trial that it is running.
_offered: dict[str, Shipment] = {}


@dataclass
class _Connection:
    is_ours: bool
    gpus: dict[str, float] = field(default_factory=dict)
    bundles: dict[str, Shipment] = field(default_factory=dict)
    running: dict[Any, str] = field(default_factory=dict)


def _ray() -> Any:
    return import_module("ray")


def _shipped(files: Iterable[tuple[str, Path]]) -> Shipment:
    shipment = []
    for name, path in files:
        with path.open("rb") as file:
            pieces = []
            while piece := file.read(_PIECE_BYTES):
                pieces.append(_ray().put(piece))
        shipment.append((name, pieces))
    return shipment


def _unpack(shipment: Shipment, folder: str) -> None:
    for name, pieces in shipment:
        path = Path(folder, name)
        if ".." in Path(name).parts or Path(name).is_absolute():
            raise _core.Error(f"the file '{name}' would lie outside its folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for piece in pieces:
                _core.check_interrupt()
                file.write(_ray().get(piece))


def _describe_node(accelerators: list[Any]) -> Any:
    return json.loads(_core.serve_cluster(json.dumps({"accelerators": accelerators})))


def _run_trial(assignment: bytes, bundles: dict[str, Shipment]) -> tuple[list[str], Shipment]:
    _offered.update(bundles)
    try:
        with tempfile.TemporaryDirectory() as folder:
            files = {name: Path(folder, name) for name in ("assignment", "result")}
            files["assignment"].write_bytes(assignment)
            entries = json.loads(_core.serve_cluster(json.dumps(files, default=str)))
            made = [
                (f"{digest}/{file.relative_to(entry)}", file)
                for digest, entry in entries.items()
                for file in Path(entry).rglob("*")
                if file.is_file()
            ]
            return list(entries), _shipped([("result", files["result"]), *made])
    finally:
        _offered.clear()


def ray_fetch(bundle: str, folder: str) -> None:
    """On a node that does not have those files yet."""
    _unpack(_offered[bundle], folder)


def _start_on(connection: _Connection, node: str, function: Any, *arguments: Any) -> Any:
    place = import_module("ray.util.scheduling_strategies").NodeAffinitySchedulingStrategy(node, soft=False)
    # Ray hides a node's GPUs from a task that asks for none.
    options = {"num_cpus": 0, "num_gpus": min(connection.gpus[node], 1), "max_retries": 0, "scheduling_strategy": place}
    return _ray().remote(function).options(**options).remote(*arguments)


def _last_line(error: Exception) -> str:
    cause = getattr(error, "cause", None)
    return str(cause) if cause else f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0]}"


def ray_connect(address: str) -> dict[str, str]:
    ray = _ray()
    connection = _Connection(is_ours=not ray.is_initialized())
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if connection.is_ours and port.isdigit():
            # Ray itself would go on trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
        elif connection.is_ours and address != "auto":
            raise ValueError("an address is HOST:PORT, ray://HOST:PORT or auto")
        if connection.is_ours:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise _core.Error(f"cannot reach Ray at '{address}': {error}") from error
    return {"handle": hold(connection)}


def ray_disconnect(handle: str) -> None:
    connection: _Connection = held(handle)
    release(handle)
    for task in connection.running:
        _ray().cancel(task, force=True)
    if connection.is_ours:
        _ray().shutdown()


def ray_nodes(handle: str, accelerators: list[Any]) -> list[dict[str, Any]]:
    """What each live node says of itself, or the `error` that kept it from that."""
    connection: _Connection = held(handle)
    alive = [node for node in _ray().nodes() if node["Alive"]]
    connection.gpus = {node["NodeID"]: node["Resources"].get("GPU", 0) for node in alive}
    tasks = [_start_on(connection, node["NodeID"], _describe_node, accelerators) for node in alive]
    nodes = []
    for node, task in zip(alive, tasks, strict=True):
        try:
            answer = _ray().get(task, timeout=_SECONDS_TO_ANSWER)
        except _ray().exceptions.RayError as error:
            answer = {"error": _last_line(error)}
        nodes.append({"id": node["NodeID"], "address": node["NodeManagerAddress"], **answer})
    return nodes


def ray_submit(handle: str, node: str, assignment: str, bundles: dict[str, list[str]]) -> None:
    connection: _Connection = held(handle)
    for digest, files in bundles.items():
        if digest not in connection.bundles:
            connection.bundles[digest] = _shipped((file.lstrip("/"), Path(file)) for file in files)
    offered = {digest: connection.bundles[digest] for digest in bundles}
    connection.running[_start_on(connection, node, _run_trial, Path(assignment).read_bytes(), offered)] = node


def ray_receive(handle: str, folder: str) -> dict[str, Any]:
    """Waits for any trial, and puts its result and its cache entries into `folder`, or says how it was `lost`."""
    connection: _Connection = held(handle)
    while not (done := _ray().wait(list(connection.running), timeout=0.2)[0]):
        _core.check_interrupt()
    node = connection.running.pop(done[0])
    try:
        entries, shipment = _ray().get(done[0])
        _unpack(shipment, folder)
    except _ray().exceptions.RayError as error:
        is_alive = any(each["Alive"] and each["NodeID"] == node for each in _ray().nodes())
        return {"node": node, "lost": _last_line(error), "is_alive": is_alive}
    return {"node": node, "entries": entries}
