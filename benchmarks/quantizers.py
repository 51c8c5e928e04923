"""Each peer's own quantizer, run in that peer's environment: `python -m benchmarks.quantizers NAME KEYWORDS_AS_JSON`.

Without a dot product of bytes, the peers' sums of two products saturate, and both advise weights of `seven_bits`.
"""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.runtimes import import_openvino, read_openvino_model


def dynamic_int8(source: str, target: str, seven_bits: bool, unsigned: bool = False) -> None:
    from onnx import TensorProto
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(
        source,
        target,
        # Narrow embeddings would add to the loss and gain no time.
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        reduce_range=seven_bits,
        weight_type=QuantType.QUInt8 if unsigned else QuantType.QInt8,
        # ONNX cannot infer types through ONNX Runtime's fused operators.
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def int8_blocks(source: str, target: str, block_size: int) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(source, bits=8, block_size=block_size, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(target)


def static_int8(source: str, target: str, output: str, calibration: str, seven_bits: bool) -> None:
    openvino = import_openvino()
    import nncf

    model = read_openvino_model(source, output)
    calls = [np.load(path) for path in sorted(Path(calibration).iterdir())]
    samples = [{port.any_name: call[port.any_name] for port in model.inputs} for call in calls]
    overflow_fix = nncf.OverflowFix.ENABLE if seven_bits else nncf.OverflowFix.DISABLE
    quantized = nncf.quantize(
        model,
        nncf.Dataset(samples),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(samples),
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=overflow_fix),
    )
    openvino.save_model(quantized, target, compress_to_fp16=False)


def int8_weights(source: str, target: str, output: str) -> None:
    openvino = import_openvino()
    import nncf

    # Narrow embeddings would add to the loss and gain no time.
    embeddings = nncf.IgnoredScope(types=["Gather"])
    compressed = nncf.compress_weights(read_openvino_model(source, output), ignored_scope=embeddings)
    openvino.save_model(compressed, target, compress_to_fp16=False)


QUANTIZERS = {each.__name__: each for each in (dynamic_int8, int8_blocks, static_int8, int8_weights)}

if __name__ == "__main__":
    QUANTIZERS[sys.argv[1]](**json.loads(sys.argv[2]))
