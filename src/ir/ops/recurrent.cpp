// RNN, GRU and LSTM, which differ in their cell and in how many gates it has.
#include <cctype>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "ir/ops/families.h"
#include "ir/ops/operands.h"

namespace burnish::ops {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };
enum Gates : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };

using Activation = std::function<double(double)>;
using Vector = std::vector<double>;

// `alpha` and `beta` take the next of the node's settings, or else give the default that they are passed.
Activation activation_of(std::string name, FunctionRef<double(double)> alpha, FunctionRef<double(double)> beta) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "sigmoid") return [](double x) { return 1 / (1 + std::exp(-x)); };
  if (name == "tanh") return [](double x) { return std::tanh(x); };
  if (name == "relu") return [](double x) { return std::max(x, 0.0); };
  if (name == "softsign") return [](double x) { return x / (1 + std::abs(x)); };
  if (name == "softplus") return [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };
  if (name == "affine") return [a = alpha(1), b = beta(0)](double x) { return a * x + b; };
  if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](double x) { return a * std::tanh(b * x); };
  if (name == "leakyrelu") return [a = alpha(0.01)](double x) { return x < 0 ? a * x : x; };
  if (name == "thresholdedrelu") return [a = alpha(1)](double x) { return x > a ? x : 0; };
  if (name == "elu") return [a = alpha(1)](double x) { return x < 0 ? a * std::expm1(x) : x; };
  if (name == "hardsigmoid")
    return [a = alpha(0.2), b = beta(0.5)](double x) { return std::clamp(a * x + b, 0.0, 1.0); };
  fail("there is no activation '{}'", name);
}

int64_t direction_count(const Attributes& attributes) {
  const std::string& direction = attributes.string("direction");
  if (direction == "forward" || direction == "reverse") return 1;
  if (direction != "bidirectional")
    fail("expected direction 'forward', 'reverse' or 'bidirectional', got '{}'", direction);
  return 2;
}

std::vector<Activation> activations_of(const Attributes& attributes, Gates gates, int64_t direction) {
  const std::vector<std::string>& names = attributes.strings("activations");
  const int64_t count = std::max(gates - 1, 1);
  if (!names.empty() && std::ssize(names) < count * direction_count(attributes)) {
    fail("expected {} activations for each direction, got {} in all", count, names.size());
  }
  std::span<const float> alphas = attributes.reals("activation_alpha");
  std::span<const float> betas = attributes.reals("activation_beta");
  const auto take = [](std::span<const float>& settings, double otherwise) -> double {
    return settings.empty() ? otherwise : std::exchange(settings, settings.subspan(1)).front();
  };
  std::vector<Activation> result(count);
  for (int64_t i = 0; i < (direction + 1) * count; ++i) {
    const char* usual = gates != kRnn && i % count == 0 ? "Sigmoid" : "Tanh";
    result[i % count] = activation_of(
        names.empty() ? usual : names[i], [&](double value) { return take(alphas, value); },
        [&](double value) { return take(betas, value); });
  }
  return result;
}

template <Gates kGates>
Types infer_recurrence(const TypeQuery& query) {
  const TensorType& x = query.inputs[kX];
  const bool batch_first = query.attributes.integer("layout") != 0;
  const int64_t directions = direction_count(query.attributes);
  const int64_t declared = query.attributes.integer("hidden_size");
  expect_floating(x);
  expect_rank(x, 3);
  if (!(query.attributes.real("clip") >= 0)) fail("clip must not be negative");
  const Dim hidden = declared != 0 ? Dim(declared) : query.inputs[kR].dim(2);
  const Dim& steps = x.dim(batch_first ? 1 : 0);
  const Dim& batch = x.dim(batch_first ? 0 : 1);
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  const Dim rows = hidden * int64_t{kGates};
  const std::array<Shape, kPeepholes + 1> expected{{x.dims(),
                                                    {directions, rows, x.dim(2)},
                                                    {directions, rows, hidden},
                                                    {directions, rows * 2},
                                                    {batch},
                                                    state,
                                                    state,
                                                    {directions, hidden * 3}}};
  for (size_t i = 0; i < query.inputs.size(); ++i) {
    if (query.inputs[i].shape) expect_shape(query.inputs[i], expected.at(i));
  }
  const Shape all = batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden};
  Types outputs(kGates == kLstm ? 3 : 2, {x.dtype, state});
  outputs[0].shape = all;
  return outputs;
}

// One direction's weights, and the state of the sequence that it is on.
class Cell {
 public:
  Cell(const Invocation& call, Gates gates, int64_t direction)
      : h(call.inputs[kR].shape[2]),
        c(h.size()),
        attributes_(call.attributes),
        gates_(gates),
        hidden_(std::ssize(h)),
        clip_(call.attributes.real("clip")),
        activations_(activations_of(call.attributes, gates, direction)),
        w_(part(call, kW, direction, gates * hidden_ * call.inputs[kX].shape[2])),
        r_(part(call, kR, direction, gates * hidden_ * hidden_)),
        bias_(part(call, kBias, direction, 2 * hidden_ * gates)),
        peepholes_(part(call, kPeepholes, direction, 3 * hidden_)),
        sums_(gates * hidden_) {}

  /// The `index`th run of `count` elements of an input, or zeros if that is absent.
  static Vector part(const Invocation& call, Input input, int64_t index, int64_t count) {
    Vector values(count);
    if (input < call.inputs.size()) load_row(call.inputs[input], index, values);
    return values;
  }

  void step(const Vector& x) {
    for (int64_t row = 0; row < gates_ * hidden_; ++row) {
      const bool waits_for_reset = gates_ == kGru && row >= 2 * hidden_;
      sums_[row] = dot(w_, row, x) + bias_[row] + (waits_for_reset ? 0 : recurrent(row, h));
    }
    if (gates_ == kGru) return finish_gru();
    if (gates_ == kLstm) return finish_lstm();
    for (int64_t i = 0; i < hidden_; ++i) h[i] = activate(0, sums_[i]);
  }

  Vector h;
  Vector c;

 private:
  static double dot(const Vector& matrix, int64_t row, const Vector& x) {
    return std::transform_reduce(x.begin(), x.end(), matrix.begin() + row * std::ssize(x), 0.0);
  }
  double recurrent(int64_t row, const Vector& state) const {
    return dot(r_, row, state) + bias_[gates_ * hidden_ + row];
  }
  double activate(int which, double x) const { return activations_[which](std::clamp(x, -clip_, clip_)); }

  // The gates are update, reset and candidate.
  void finish_gru() {
    const bool linear_first = attributes_.integer("linear_before_reset") != 0;
    for (int64_t i = 0; i < 2 * hidden_; ++i) sums_[i] = activate(0, sums_[i]);
    for (int64_t i = 0; i < hidden_; ++i) c[i] = linear_first ? h[i] : h[i] * sums_[hidden_ + i];
    for (int64_t i = 0; i < hidden_; ++i) {
      const int64_t row = 2 * hidden_ + i;
      const double candidate = activate(1, sums_[row] + recurrent(row, c) * (linear_first ? sums_[hidden_ + i] : 1));
      h[i] = (1 - sums_[i]) * candidate + sums_[i] * h[i];
    }
  }

  // The gates are input, output, forget and candidate.
  void finish_lstm() {
    const bool coupled = attributes_.integer("input_forget") != 0;
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto gate = [&](int64_t which) {
        return activate(0, sums_[which * hidden_ + i] + peepholes_[which * hidden_ + i] * c[i]);
      };
      const double input = gate(0);
      c[i] = (coupled ? 1 - input : gate(2)) * c[i] + input * activate(1, sums_[3 * hidden_ + i]);
      h[i] = gate(1) * activations_[2](c[i]);
    }
  }

  const Attributes& attributes_;
  Gates gates_;
  int64_t hidden_;
  double clip_;
  std::vector<Activation> activations_;
  Vector w_;
  Vector r_;
  Vector bias_;
  Vector peepholes_;
  Vector sums_;
};

// Past a sequence's length the outputs are zero, and so is the last state of an empty one, as in ONNX Runtime.
void run_sequence(const Invocation& call, Cell& cell, int64_t direction, int64_t row) {
  const Extents& shape = call.inputs[kX].shape;
  const bool batch_first = call.attributes.integer("layout") != 0;
  const int64_t steps = shape[batch_first ? 1 : 0];
  const int64_t batch = shape[batch_first ? 0 : 1];
  const int64_t directions = direction_count(call.attributes);
  const bool reverse = direction == 1 || call.attributes.string("direction") == "reverse";
  const int64_t length = call.inputs[kLengths].present() ? call.inputs[kLengths].integer_at(row) : steps;
  if (length < 0 || length > steps) fail("the sequence length {} is out of range for {} steps", length, steps);
  const int64_t state = batch_first ? row * directions + direction : direction * batch + row;
  const Vector zeros(cell.h.size());
  cell.h = Cell::part(call, kInitialH, state, std::ssize(zeros));
  cell.c = Cell::part(call, kInitialC, state, std::ssize(zeros));
  for (int64_t i = 0; i < steps; ++i) {
    check_interrupt();
    const int64_t t = reverse && i < length ? length - 1 - i : i;
    if (i < length) cell.step(Cell::part(call, kX, batch_first ? row * steps + t : t * batch + row, shape[2]));
    const int64_t place = batch_first ? (row * steps + t) * directions + direction : t * directions * batch + state;
    store_row(call, 0, place, i < length ? cell.h : zeros);
  }
  store_row(call, 1, state, length > 0 ? cell.h : zeros);
  store_row(call, 2, state, length > 0 ? cell.c : zeros);
}

template <Gates kGates>
void run_recurrence(const Invocation& call) {
  const int64_t batch = call.inputs[kX].shape[call.attributes.integer("layout") != 0 ? 0 : 1];
  for (int64_t direction = 0; direction < direction_count(call.attributes); ++direction) {
    Cell cell(call, kGates, direction);
    for (int64_t row = 0; row < batch; ++row) run_sequence(call, cell, direction, row);
  }
}

template <Gates kGates>
Operator recurrence(std::string_view name, std::string_view flag = "") {
  Attributes attributes{{"activation_alpha", std::vector<float>()},
                        {"activation_beta", std::vector<float>()},
                        {"activations", std::vector<std::string>()},
                        {"clip", std::numeric_limits<float>::infinity()},
                        {"direction", "forward"},
                        {"hidden_size", 0},  // Zero stands for that of the weights.
                        {"layout", 0}};
  if (!flag.empty()) attributes.set(flag, 0);
  return {.name = name,
          .min_inputs = kR + 1,
          .max_inputs = (kGates == kLstm ? kPeepholes : kInitialH) + 1,
          .attributes = attributes,
          .infer = infer_recurrence<kGates>,
          .reference = run_recurrence<kGates>};
}

}  // namespace

std::vector<Operator> recurrent() {
  return {recurrence<kRnn>("RNN"), recurrence<kGru>("GRU", "linear_before_reset"),
          recurrence<kLstm>("LSTM", "input_forget")};
}

}  // namespace burnish::ops
