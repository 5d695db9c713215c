"""The private Ray interfaces that ray_adapter depends on. No test here starts a node or opens a connection."""

import inspect
import mmap
import os
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from hogwild_w2v.cluster import ray_adapter
from hogwild_w2v.errors import HogwildError

ray = pytest.importorskip("ray")

REVIEWED_RELEASE = "2.61"
RAY_CHANGED = "Ray has changed: review its source for outbound requests, then update cluster/ray_adapter.py."


@pytest.fixture
def mock_connection(monkeypatch):
    monkeypatch.setattr(ray, "init", Mock())
    monkeypatch.setattr(ray, "shutdown", Mock())


def test_installed_ray_is_the_reviewed_release():
    assert ray.__version__.startswith(f"{REVIEWED_RELEASE}."), RAY_CHANGED


def test_ray_reads_every_overridden_environment_variable():
    from ray import _raylet
    from ray._common.usage import usage_constants
    from ray._private import ray_constants

    source = inspect.getsource(ray_constants) + inspect.getsource(usage_constants)
    with Path(_raylet.__file__).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
        for name in ray_adapter.RAY_ISOLATION_ENV | ray_adapter.RAY_TIMEOUT_ENV:
            assert f'"{name}"' in source or binary.find(name.removeprefix("RAY_").encode()) >= 0, (name, RAY_CHANGED)


def test_private_functions_have_the_expected_parameters():
    from ray._private import node, services, worker

    assert {"head", "shutdown_at_exit"} <= set(inspect.signature(node.Node).parameters), RAY_CHANGED
    assert "fate_share" in inspect.signature(services.start_reaper).parameters, RAY_CHANGED
    assert '"_skip_env_hook"' in inspect.getsource(worker), RAY_CHANGED
    assert {"gcs_address", "dead_processes", "get_logs_dir_path"} <= set(dir(node.Node)), RAY_CHANGED


def test_node_starts_the_api_server_only_in_the_overridden_method():
    from ray._private.node import Node

    call = "services.start_api_server("
    assert inspect.getsource(Node).count(call) == inspect.getsource(Node.start_api_server).count(call) == 1, RAY_CHANGED


def test_node_is_configured_without_api_server_monitor_or_accelerators(monkeypatch):
    from ray._private import node
    from ray._private.authentication import authentication_token_setup

    class MockNode:
        gcs_address = "127.0.0.1:0"

        def __init__(self, parameters, head, shutdown_at_exit):
            started_with.append(parameters)
            self.start_api_server(include_dashboard=False, raise_on_failure=False)

        def start_api_server(self, **_):
            pytest.fail("The API server was started.")

        def dead_processes(self):
            return [("raylet", None)]

        def get_logs_dir_path(self):
            return "logs"

    started_with = []
    monkeypatch.setattr(node, "Node", MockNode)
    monkeypatch.setattr(authentication_token_setup, "ensure_token_if_auth_enabled", Mock())
    monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: [])  # The cleanup would kill pytest's children.
    monkeypatch.setattr(os, "environ", {})
    with ray_adapter.run_ray_node("127.0.0.1", 0, None, 1) as ray_node:
        assert os.environ.items() >= (ray_adapter.RAY_ISOLATION_ENV | {"RAY_AUTH_MODE": "token"}).items()
        with pytest.raises(HogwildError, match="raylet process has exited"):
            ray_node.check_processes()
    [parameters] = started_with
    assert parameters.no_monitor and not parameters.include_dashboard and not parameters.include_log_monitor
    assert (parameters.num_gpus, parameters.resources) == (0, {"TPU": 0})


def test_driver_overrides_apply_during_init_and_are_restored(mock_connection, monkeypatch):
    from ray._private import ray_constants, worker

    def check_overrides(*_, **__):
        assert os.environ.items() >= (ray_adapter.RAY_ISOLATION_ENV | ray_adapter.RAY_TIMEOUT_ENV).items()
        assert ray_constants.ENABLE_RAY_CLUSTER is False and worker.print_to_stdstream is not original_printer
        os.environ["SET_BY_RAY"] = "1"

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)  # Ray's default on Linux
    monkeypatch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "1")
    original_environment, original_printer = os.environ.copy(), worker.print_to_stdstream
    ray.init.side_effect = check_overrides
    with ray_adapter.connect_driver("127.0.0.1:0"):
        ray.init.assert_called_once()
    ray.shutdown.assert_called_once()
    assert os.environ == original_environment
    assert ray_constants.ENABLE_RAY_CLUSTER is True and worker.print_to_stdstream is original_printer


def test_missing_ray_constant_prevents_the_connection(mock_connection, monkeypatch):
    monkeypatch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER")
    with pytest.raises(AttributeError, match="ENABLE_RAY_CLUSTER"), ray_adapter.connect_driver("127.0.0.1:0"):
        pass
    ray.init.assert_not_called()


def test_uv_hook_is_disabled_when_ray_was_imported_first(mock_connection, monkeypatch):
    from ray._private import ray_constants, worker
    from ray._private.runtime_env import uv_runtime_env_hook

    monkeypatch.setattr(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", True)  # Ray's default
    monkeypatch.setattr(uv_runtime_env_hook, "_get_uv_run_cmdline", lambda: ["uv", "run", "script.py"])
    monkeypatch.setattr(uv_runtime_env_hook, "hook", lambda _: {"working_dir": "."})
    with ray_adapter.connect_driver("127.0.0.1:0"):
        assert worker._maybe_modify_runtime_env({}, _skip_env_hook=True) == {}
    assert worker._maybe_modify_runtime_env({}, _skip_env_hook=True) == {"working_dir": "."}
