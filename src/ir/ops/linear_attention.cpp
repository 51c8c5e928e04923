// The two layers of state-space language models, each of which carries a state from one call to the next.
#include <cmath>

#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "ir/ops/families.h"
#include "ir/ops/operands.h"

namespace burnish::ops {
namespace {

using Vector = std::vector<double>;

enum Input : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kBeta, kInputCount };

// Either several query heads read one state, or several states share a query and a key.
struct Heads {
  int64_t query, key, state, output;

  explicit Heads(const Attributes& attributes)
      : query(attributes.integer("q_num_heads")),
        key(attributes.integer("kv_num_heads")),
        state(attributes.integer("v_num_heads")),
        output(state != 0 ? state : query) {
    if (query < 1 || key < 1 || state < 0 || output % key != 0 || (state != 0 && query != key)) {
      fail("{} query, {} key and {} value heads cannot be grouped", query, key, state);
    }
    if (state == 0) state = key;
  }
};

DType attention_type(const TypeQuery& query, size_t output) {
  return query.inputs[output > 0 && query.inputs[kPast].present() ? kPast : kQuery].dtype;
}

// The outputs are the result, the last state, and the state after each token.
Types infer_attention(const TypeQuery& query) {
  const std::span<const TensorType> inputs = query.inputs;
  const Heads heads(query.attributes);
  const std::string& rule = query.attributes.string("update_rule");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  if (!gated && !delta && rule != "linear") fail("there is no update rule '{}'", rule);
  if (inputs[kDecay].present() != gated || inputs[kBeta].present() != delta) {
    fail("decay and beta must be given just where the rule '{}' uses them", rule);
  }
  expect_floating(inputs[kQuery]);
  const Dim& batch = inputs[kQuery].dim(0);
  const Dim& tokens = inputs[kQuery].dim(1);
  const Dim key_width = inputs[kQuery].dim(2).floor_divided(heads.query);
  const Dim value_width = inputs[kValue].dim(2).floor_divided(heads.state);
  if (key_width == 0 || value_width == 0) fail("the heads have no elements");
  const auto expect_width = [&](Input input, const Dim& width) {
    if (inputs[input].present()) expect_shape(inputs[input], {batch, tokens, width});
  };
  expect_width(kQuery, key_width * heads.query);
  expect_width(kKey, key_width * heads.key);
  expect_width(kValue, value_width * heads.state);
  if (gated) expect_width(kDecay, inputs[kDecay].dim(-1) == heads.state ? heads.state : key_width * heads.state);
  if (delta) expect_width(kBeta, inputs[kBeta].dim(-1) == 1 ? 1 : heads.state);
  const Shape state{batch, heads.state, key_width, value_width};
  if (inputs[kPast].present()) expect_shape(inputs[kPast], state);
  return {{inputs[kQuery].dtype, Shape{batch, tokens, value_width * heads.output}},
          {attention_type(query, 1), state},
          {attention_type(query, 2), Shape{batch, tokens, heads.state, key_width, value_width}}};
}

// The state is a matrix with a row for each element of a key. This gives `scale * key^T state`.
Vector recall(const Vector& state, const Vector& key, double scale) {
  Vector result(state.size() / key.size());
  for (size_t row = 0; row < key.size(); ++row) {
    for (size_t i = 0; i < result.size(); ++i) result[i] += scale * key[row] * state[row * result.size() + i];
  }
  return result;
}

// `place` numbers the head among those of all tokens.
void update(const Invocation& call, int64_t heads, int64_t place, const Vector& key, Vector& state) {
  Vector value(state.size() / key.size());
  load_row(call.inputs[kValue], place, value);
  if (const TensorView& decay = call.inputs[kDecay]; decay.present()) {
    Vector factors(decay.shape.back() / heads);
    load_row(decay, place, factors);
    for (double& factor : factors) factor = std::exp(factor);
    for (size_t i = 0; i < state.size(); ++i) state[i] *= factors[i / value.size() % factors.size()];
  }
  if (const TensorView& beta = call.inputs[kBeta]; beta.present()) {
    const double rate = beta.real_at(beta.shape.back() == 1 ? place / heads : place);
    const Vector known = recall(state, key, 1);
    for (size_t i = 0; i < value.size(); ++i) value[i] = rate * (value[i] - known[i]);
  }
  for (size_t row = 0; row < key.size(); ++row) {
    for (size_t i = 0; i < value.size(); ++i) state[row * value.size() + i] += key[row] * value[i];
  }
}

void run_attention(const Invocation& call) {
  const Heads heads(call.attributes);
  const Extents& shape = call.inputs[kQuery].shape;
  const int64_t readers = heads.output / heads.state;
  Vector key(shape[2] / heads.query);
  Vector state(Extents{std::ssize(key), call.inputs[kValue].shape[2] / heads.state}.count());
  const float given_scale = call.attributes.real("scale");
  const double scale = given_scale != 0 ? given_scale : 1 / std::sqrt(key.size());
  for (int64_t index = 0; index < shape[0] * heads.state; ++index) {
    const int64_t row = index / heads.state;
    const int64_t head = index % heads.state;
    load_row(call.inputs[kPast], index, state);
    for (int64_t token = row * shape[1]; token < (row + 1) * shape[1]; ++token) {
      check_interrupt();
      load_row(call.inputs[kKey], token * heads.key + head / (heads.state / heads.key), key);
      update(call, heads.state, token * heads.state + head, key, state);
      store_row(call, 2, token * heads.state + head, state);
      for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        load_row(call.inputs[kQuery], token * heads.query + reader / (heads.output / heads.query), key);
        store_row(call, 0, token * heads.output + reader, recall(state, key, scale));
      }
    }
    store_row(call, 1, index, state);
  }
}

// CausalConvWithState(x [B, C, L], weight [C, 1, K], bias [C]?, past [B, C, (K - 1) * dilation]?)
Types infer_convolution(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const std::string& activation = query.attributes.string("activation");
  const int64_t dilation = query.attributes.integer("dilation");
  const Dim& taps = query.inputs[1].dim(-1);
  if (activation != "none" && activation != "silu" && activation != "swish")
    fail("there is no activation '{}'", activation);
  if (dilation < 1 || taps == 0) fail("the kernel's size and dilation must be positive");
  expect_floating(x);
  expect_rank(x, 3);
  expect_shape(query.inputs[1], {x.dim(1), 1, taps});
  const Shape state{x.dim(0), x.dim(1), (taps - 1) * dilation};
  if (query.inputs[2].present()) expect_shape(query.inputs[2], {x.dim(1)});
  if (query.inputs[3].present()) expect_shape(query.inputs[3], state);
  return {x, {x.dtype, state}};
}

void run_convolution(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t dilation = call.attributes.integer("dilation");
  const bool activates = call.attributes.string("activation") != "none";
  Vector weights(call.inputs[1].shape.back());
  const int64_t history = (std::ssize(weights) - 1) * dilation;
  const Tensor buffer = Tensor::allocate(DType::kFloat64, {checked_add(history, shape[2])});
  const std::span<double> samples = buffer.elements<double>();
  Vector sums(shape[2]);
  for (int64_t line = 0; line < shape[0] * shape[1]; ++line) {
    load_row(call.inputs[3], line, samples.first(history));
    load_row(call.inputs[0], line, samples.subspan(history));
    load_row(call.inputs[1], line % shape[1], weights);
    const double bias = call.inputs[2].present() ? call.inputs[2].real_at(line % shape[1]) : 0;
    for (int64_t t = 0; t < shape[2]; ++t) {
      double sum = bias;
      for (int64_t tap = 0; tap < std::ssize(weights); ++tap) sum += weights[tap] * samples[t + tap * dilation];
      sums[t] = activates ? sum / (1 + std::exp(-sum)) : sum;
    }
    store_row(call, 0, line, sums);
    store_row(call, 1, line, samples.last(history));
  }
}

}  // namespace

std::vector<Operator> linear_attention() {
  return {
      {.name = "LinearAttention",
       .min_inputs = kValue + 1,
       .max_inputs = kInputCount,
       .attributes = {{"chunk_size", 64},
                      {"kv_num_heads", 0},
                      {"q_num_heads", 0},
                      {"scale", 0.0F},
                      {"update_rule", "gated_delta"},
                      {"v_num_heads", 0}},
       .infer = infer_attention,
       .reference = run_attention,
       .element_type = attention_type},
      {.name = "CausalConvWithState",
       .min_inputs = 2,
       .max_inputs = 4,
       .attributes = {{"activation", "none"}, {"dilation", 1}},
       .infer = infer_convolution,
       .reference = run_convolution},
  };
}

}  // namespace burnish::ops
