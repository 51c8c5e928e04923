#include "models/attend.h"

#include <cmath>

namespace burnish::models {

ValueId mix_rows(const Module& attention, const AttentionConfig& config, ValueId x, ValueId context, ValueId mask) {
  Builder& b = attention.builder();
  const int64_t width = b.type(x).fixed(-1);
  const int64_t head_size = width / config.heads;
  const ValueId query = attention[config.names.query].linear(x, width, config.bias);
  const ValueId key = attention[config.names.key].linear(context, width, config.bias);
  const ValueId value = attention[config.names.value].linear(context, width, config.bias);
  const Attributes attributes = {{"heads", config.heads},
                                 {"scale", static_cast<float>(1 / std::sqrt(head_size))},
                                 {"causal", config.causal ? 1 : 0}};
  return b.op("Attention", {query, key, value, mask}, attributes);
}

ValueId attend(const Module& attention, const AttentionConfig& config, ValueId x, ValueId context) {
  const int64_t width = attention.builder().type(x).fixed(-1);
  return attention[config.names.output].linear(mix_rows(attention, config, x, context), width);
}

// It transposes whole pictures, so that the transpose vanishes where the convolutions are channels-last.
ValueId pixels_to_rows(Builder& b, ValueId x) {
  const ValueId pixels = b.op("Transpose", {x}, {{"perm", Integers{0, 2, 3, 1}}});
  return b.op("Reshape", {pixels, b.integers({0, -1, b.type(x).fixed(1)})});
}

}  // namespace burnish::models
