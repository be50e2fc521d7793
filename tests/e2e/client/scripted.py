"""A server that does to each image or pair what a test's script says, and computes nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
from fovea.v1 import match_pb2, service_pb2, service_pb2_grpc
from relay import Relay
from servers import PATIENCE_S

SIZE = (64, 48)
HEADER = {
    "width": SIZE[0],
    "height": SIZE[1],
    "descriptor_type": "DESCRIPTOR_TYPE_UINT8",
    "descriptor_length": 128,
    "options": {"sift": {}},
}
CRASH = "crash"


def refusal(reason, may_pass=True, whole_call=False):
    delay = {"retry_delay": {"nanos": 1_000_000}} if may_pass else {}
    return {"reason": f"ERROR_REASON_{reason}", "message": reason, **delay}, whole_call


class Scripted(service_pb2_grpc.FeatureServiceServicer, ExitStack):
    """`script` gets each id, and returns a refusal, CRASH, or None for an empty result.

    A crash cuts every connection, and the server is back at once.
    """

    def __init__(self, script):
        super().__init__()
        self._script = script
        server = grpc.server(ThreadPoolExecutor(16))
        service_pb2_grpc.add_FeatureServiceServicer_to_server(self, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.callback(lambda: server.stop(None).wait())
        self.relay = self.enter_context(Relay(f"127.0.0.1:{port}"))
        self.address = self.relay.address

    def GetCapabilities(self, *_):
        sizes = ("max_message_bytes", "max_image_bytes", "max_held_set_bytes", "max_held_sets")
        return service_pb2.GetCapabilitiesResponse(limits=dict.fromkeys(sizes, 1 << 20))

    def Extract(self, _, context):
        self._answer("0", context, has_own_errors=False)
        yield service_pb2.ExtractResponse(header=HEADER)

    def ExtractBatch(self, requests, context):
        for request in requests:
            part = self._answer(request.id, context) or {"header": HEADER}
            yield service_pb2.ExtractBatchResponse(id=request.id, **part)

    def Match(self, requests, context):
        held = set()
        for request in requests:
            if request.HasField("set"):
                held.add(request.id)
            elif request.HasField("pair"):
                assert {request.pair.query, request.pair.train} <= held
                header = {"options": request.pair.options}
                if request.pair.HasField("verify"):
                    header["geometry"] = {"kind": "GEOMETRY_KIND_DEGENERATE"}
                part = self._answer(request.id, context) or {"header": header}
                yield match_pb2.MatchResponse(id=request.id, **part)

    def _answer(self, name, context, has_own_errors=True):
        verdict = self._script(name)
        if verdict is None:
            return None
        if verdict is CRASH:
            ended = threading.Event()
            if context.add_callback(ended.set):
                self.relay.cut()
                ended.wait(PATIENCE_S)
            context.abort(grpc.StatusCode.UNAVAILABLE, "nobody hears this")
        error, whole_call = verdict
        if has_own_errors and not whole_call:
            return {"error": error}
        pushback_ms = "1" if "retry_delay" in error else "-1"
        trailers = {"fovea-reason": error["reason"], "grpc-retry-pushback-ms": pushback_ms}
        context.set_trailing_metadata(trailers.items())
        return context.abort(grpc.StatusCode.UNAVAILABLE, error["message"])
