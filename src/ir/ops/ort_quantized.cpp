#include "ir/ops/ort_quantized.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"

namespace burnish::ops {

bool is_ort_quantized(const Node& node) {
  constexpr auto kNames = std::to_array<std::string_view>({kMatMulNBits, kGatherBlockQuantized,
                                                           "com.microsoft.DequantizeLinear", "com.microsoft.QAttention",
                                                           "com.microsoft.QGemm", "com.microsoft.QuantizeLinear"});
  return node.definition != nullptr &&
         (node.op.starts_with("com.microsoft.QLinear") || std::ranges::count(kNames, node.op) > 0);
}

ConstantPtr unpacked_codes(const ConstantPtr& codes, int64_t bits, const Extents& shape) {
  const auto unpack = [bits](std::span<const Tensor> sources, const TensorView& result) {
    const uint8_t* packed = sources[0].elements<uint8_t>().data();
    const auto numbers = result.elements<float>();
    const int64_t width = result.shape.back();
    for (int64_t at = 0; at < std::ssize(numbers); ++at) {
      numbers[at] = get_code(packed + at / width * ceil_div(width * bits, 8), at % width, bits);
    }
  };
  return Constant::computed(DType::kFloat32, shape, {codes}, unpack);
}

}  // namespace burnish::ops
