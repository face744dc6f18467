"""What counts as a request, in each real web framework."""

import asyncio
import http.client
import http.server
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.probe.paddle.activity import Activity
from paddlemem.probe.patches import Patches


@pytest.fixture
def activity():
    activity, patches = Activity(mock.Mock(), float), Patches()
    activity.requests.install(patches, ErrorBoundary("steps", lambda *fault: pytest.fail(str(fault))))
    yield activity
    patches.undo()


def with_flask(handle, paths):
    import flask

    app = flask.Flask("service")
    app.add_url_rule("/<name>", view_func=lambda name: handle(name) or "")
    for path in paths:
        assert app.test_client().get(f"/{path}").status_code == 200


def with_fastapi(handle, paths):
    import fastapi.testclient

    app, inner = fastapi.FastAPI(), fastapi.FastAPI()
    inner.get("/{name}")(lambda name: handle(name))
    app.mount("/v1", inner)
    with fastapi.testclient.TestClient(app) as client:
        for path in paths:
            assert client.get(f"/v1/{path}").status_code == 200


def with_django(handle, paths):
    from django import conf, http, setup, test, urls

    if not conf.settings.configured:
        conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], LOGGING_CONFIG=None)
        setup()
    sys.modules[__name__].urlpatterns = [urls.path("<name>", lambda _, name: handle(name) or http.HttpResponse())]
    for path in paths:
        assert test.Client().get(f"/{path}").status_code == 200


def with_tornado(handle, paths):
    from tornado import httpclient, httpserver, netutil, web

    async def serve():
        handler = type("Handler", (web.RequestHandler,), {"get": lambda _, name: handle(name)})
        server, sockets = (
            httpserver.HTTPServer(web.Application([("/(.*)", handler)])),
            netutil.bind_sockets(0, "127.0.0.1"),
        )
        server.add_sockets(sockets)
        for path in paths:
            await httpclient.AsyncHTTPClient().fetch(f"http://127.0.0.1:{sockets[0].getsockname()[1]}/{path}")
        server.stop()

    # In a thread, since a browser test may have left an event loop running in this one.
    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    thread.join()


def with_http_server(handle, paths):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            handle(self.path[1:])
            self.send_response_only(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        for path in paths:
            connection = http.client.HTTPConnection(*server.server_address)
            connection.request("GET", f"/{path}")
            server.handle_request()
            connection.close()


def run_models(activity, count):
    for _ in range(count):
        activity.ran("forward", 0.0)


@pytest.mark.parametrize("serve", [with_flask, with_fastapi, with_django, with_tornado, with_http_server])
def test_a_request_counts_once_however_many_models_it_runs_and_a_health_check_does_not(activity, serve):
    run_models(activity, 50)  # a warm-up
    serve(lambda name: run_models(activity, 3 * (name == "ocr")), ["ocr", "health"] * 5)
    assert (activity.step_source, activity.steps) == ("request", 5)


def test_a_run_in_a_thread_that_lacks_the_context_is_the_waiting_requests(activity):
    with ThreadPoolExecutor(1) as pool:
        with_fastapi(
            lambda name: pool.submit(run_models, activity, 3 * (name == "ocr")).result(), ["ocr", "health"] * 5
        )
    assert (activity.step_source, activity.steps) == ("request", 5)


def test_with_no_predictor_every_request_counts(activity):
    with_flask(lambda _: None, ["a"] * 4)
    assert (activity.step_source, activity.steps) == ("request", 4)


def test_models_that_run_outside_the_requests_are_the_steps(activity):
    with_flask(lambda _: run_models(activity, 1), ["a"])
    run_models(activity, 40)
    with_flask(lambda _: None, ["health"] * 3)
    assert (activity.step_source, activity.steps) == ("predict", 41)


def test_a_trainer_that_serves_its_metrics_keeps_its_steps(activity):
    optimizer = mock.Mock()
    activity.updated(optimizer, 0.0)
    with_http_server(lambda _: None, ["metrics"] * 3)
    assert (activity.step_source, activity.steps) == ("update", 1)
