"""Any request or reply is guarded or raises `GuardError`: python fuzz/codecs.py -max_total_time=120

Random bytes are seldom JSON, so each input is a list of changes to a real exchange in one of the
four formats, whole or streamed, which then goes through the gateway's whole pipeline. It needs
`atheris` and the test dependencies.
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

with atheris.instrument_imports(include=["handrail.wire", "handrail.engine.model.call"]):
    import handrail.engine.model.call
    import handrail.wire.tool_calls  # noqa: F401

from misshapen import Exchanges

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        exchanges = Exchanges(folder)

        def exchange(data):
            source = atheris.FuzzedDataProvider(data)
            exchanges.try_one(lambda count: source.ConsumeIntInRange(0, count - 1))

        atheris.Setup(sys.argv, exchange)
        atheris.Fuzz()
