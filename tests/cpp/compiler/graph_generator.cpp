// Each node is run on a few calls before it is added, so that graphs are valid without any trust in shape inference.
#include "compiler/graph_generator.h"

#include <array>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "ir/evaluator.h"
#include "support/graphs.h"

namespace burnish {
namespace {

constexpr size_t kTrials = 3;
constexpr int64_t kWidth = 4;
constexpr int64_t kMaxElements = 400;
constexpr double kMaxMagnitude = 50;
constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

struct Term {
  ValueId id = ValueId::kNone;
  std::array<Tensor, kTrials> trials;

  int64_t rank() const { return trials[0].shape.rank(); }
  int64_t size(int64_t axis) const { return trials[0].shape[normalize_axis(axis, rank())]; }
};

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  Graph generate() {
    const Dim batch = Dim::symbol("batch");
    const Dim length = Dim::symbol("length");
    const std::vector<std::pair<std::string, Shape>> declared = {
        {"x", {batch, length, kWidth}}, {"y", {batch, length, kWidth}}, {"image", {batch, 2, length, 3}}, {"flag", {}}};
    builder_.set_origin(std::make_shared<const Origin>(
        Origin{8, {{"", one_of<int64_t>({13, 17, 20})}}, {}, {declared.begin(), declared.end()}}));
    for (const auto& [name, shape] : declared) {
      Term& input = pool_.emplace_back();
      for (size_t i = 0; i < kTrials; ++i) input.trials[i] = generate_inputs(kCallSizes[i])[pool_.size() - 1];
      Shape anonymous = shape;
      for (Dim& size : anonymous) size = size.value() ? size : Dim::unknown();
      input.id = builder_.input(name, {input.trials[0].dtype, anonymous});
    }
    flag_ = pool_.back();
    pool_.pop_back();
    grow(between(3, 24));
    for (int i = 0; i < 3; ++i) results_.push_back((i == 0 ? pool_.back() : recent()).id);
    for (size_t i = 0; i < results_.size(); ++i) builder_.output(text("out{}", i), results_[i]);
    return builder_.finish();
  }

 private:
  using Step = Term (Generator::*)(const Term&);

  void grow(int64_t steps) {
    for (; steps > 0; --steps) {
      const Step step = one_of<Step>(
          {&Generator::arithmetic, &Generator::arithmetic, &Generator::needless, &Generator::transposed,
           &Generator::viewed, &Generator::viewed, &Generator::reshaped, &Generator::reshaped, &Generator::cut,
           &Generator::joined, &Generator::from_sizes, &Generator::constant, &Generator::layer, &Generator::normalized,
           &Generator::activated, &Generator::attended, &Generator::branched, &Generator::looped});
      try {
        pool_.push_back((this->*step)(recent()));
      } catch (const Error&) {
        continue;  // The step does not suit these shapes.
      }
    }
  }

  Term arithmetic(const Term& x) {
    if (chance(3)) return op(one_of<const char*>({"Tanh", "Relu", "Neg", "Abs", "Sigmoid", "Softmax"}), {x});
    if (chance(6)) return op("ReduceMean", {x, integers({axis_of(x)})}, {{"keepdims", between(0, 1)}});
    const Term other = chance(2) ? any() : chance(2) ? weight({x.size(-1)}) : real(one_of<double>({0, 1, 2}));
    const char* name = one_of<const char*>({"Add", "Add", "Sub", "Mul", "Mul", "Max"});
    return chance(2) ? op(name, {x, other}) : op(name, {other, x});
  }

  Term needless(const Term& x) {
    switch (between(0, 6)) {
      case 0: return op(one_of<const char*>({"Identity", "Sum", "Concat"}), {x});
      case 1: return cast(cast(x, DType::kFloat64), DType::kFloat32);
      case 2: return op("Expand", {x, op("Shape", {chance(2) ? x : any()})});
      case 3: return op("Tile", {x, integers(list(x.rank(), 1, between(1, 2)))});
      case 4: return op("Pad", {x, integers(list(2 * x.rank(), 0, between(0, 1))), real(between(0, 1))});
      case 5: return op("Add", {x, op("ConstantOfShape", {op("Shape", {any()})})});
      default: return op("Where", {chance(2) ? condition(x) : op("Not", {condition(x)}), x, any()});
    }
  }

  Term transposed(const Term& x) {
    Integers order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 1; i < x.rank(); ++i) std::swap(order[i], order[between(0, i)]);
    return transpose(x, order);
  }

  Term viewed(const Term& x) {
    if (chance(4)) return op("Flatten", {x}, {{"axis", between(0, x.rank())}});
    if (chance(2)) return op("Squeeze", {x, integers({axis_of(x)})});
    return op("Unsqueeze", {x, integers({between(-x.rank() - 1, x.rank())})});
  }

  Term reshaped(const Term& x) {
    if (chance(8)) return op("Reshape", {x, op("Shape", {any()})});
    std::vector<Term> target;
    const Term source = chance(4) ? any() : x;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (axis + 1 < x.rank() && chance(4)) {
        target.push_back(op("Mul", {size(source, axis), size(source, axis + 1)}));
        ++axis;
      } else if (x.size(axis) == kWidth && chance(2)) {
        target.insert(target.end(), 2, integers({2}));
      } else {
        target.push_back(chance(5) ? integers({0}) : size(source, axis));
      }
    }
    if (target.empty() || chance(5)) target.insert(target.begin() + between(0, std::ssize(target)), integers({1}));
    if (chance(3)) target[between(0, std::ssize(target) - 1)] = integers({-1});
    if (chance(5)) std::swap(target.front(), target.back());
    return op("Reshape", {x, op("Concat", target)}, {{"allowzero", chance(4) ? 1 : 0}});
  }

  Term cut(const Term& x) {
    if (chance(4))
      return op("Gather", {x, chance(2) ? integer(between(-1, 1)) : integers(list(2, 0, 1))}, {{"axis", axis_of(x)}});
    const Term end = chance(4) ? some_size() : integers({one_of<int64_t>({-1, 1, 2, 3, kEnd, kEnd, -kEnd})});
    return op("Slice", {x, integers({one_of<int64_t>({0, 0, 0, 1, -1, -2})}), end, integers({axis_of(x)}),
                        integers({one_of<int64_t>({1, 1, 1, 2, -1})})});
  }

  Term joined(const Term& x) { return op("Concat", {x, chance(2) ? any() : op("Neg", {x})}, {{"axis", axis_of(x)}}); }

  Term from_sizes(const Term& x) {
    if (chance(6))
      return op("Mul", {x, cast(op("Shape", {op("NonZero", {pool_[0]})}, {{"start", 1}}), DType::kFloat32)});
    Term count = some_size();
    if (chance(2))
      count = op(one_of<const char*>({"Add", "Sub", "Mul", "Div", "Min", "Max"}),
                 {count, chance(2) ? some_size() : integers({2})});
    if (chance(3)) count = op("Where", {op("Equal", {count, integers({between(-1, 2)})}), integers({1}), count});
    if (chance(2)) count = op("Range", {integer(0), op("Squeeze", {count, integers({0})}), integer(1)});
    return cast(count, DType::kFloat32);
  }

  Term constant(const Term& /*x*/) {
    if (chance(3)) return op("Expand", {weight({kWidth}), integers({between(1, 20), kWidth})});
    const Extents shape = one_of<Extents>({{kWidth, kWidth}, {20, kWidth}, {1, kWidth}, {2, 1, 40}});
    return known(random_tensor(shape, between(0, 2)));  // Often a duplicate.
  }

  Term layer(const Term& x) {
    if (x.rank() == 2 && chance(2)) {
      const Term product =
          op("Gemm", {transpose(x, {1, 0}), weight({x.size(1), kWidth}), weight({kWidth})}, {{"transA", 1}});
      return scaled_by_channel(product);
    }
    if (x.rank() < 3 || x.rank() > 4 || chance(2)) return linear(x);
    Extents kernel = {2, x.size(1)};
    Integers pads = list(2 * x.rank(), 0, 1);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (axis < 2) pads[axis] = pads[x.rank() + axis] = 0;
      if (axis >= 2) kernel.push_back(between(1, 2));
    }
    const Term padded = chance(2) ? x : op("Pad", {x, integers(pads), real(chance(4) ? 1 : 0)});
    if (chance(3)) std::swap(kernel[0], kernel[1]);
    return scaled_by_channel(
        op(kernel[1] == x.size(1) && chance(2) ? "Conv" : "ConvTranspose", {padded, weight(kernel)}));
  }

  Term scaled_by_channel(const Term& x) {
    const Extents channels = {x.size(1)};
    if (chance(2))
      return op("BatchNormalization", {x, weight(channels), weight(channels), weight(channels), weight(channels, 0.5)});
    Extents shape = channels;
    for (int64_t axis = chance(4) ? 3 : 2; axis < x.rank(); ++axis) shape.push_back(1);
    return op(chance(2) ? "Mul" : "Add", {x, weight(shape)});
  }

  Term linear(const Term& x) { return op("Add", {op("MatMul", {x, weight({x.size(-1), kWidth})}), weight({kWidth})}); }

  // From here, patterns that are raised, and near misses of them.
  Term normalized(const Term& x) {
    const auto mean = [&](const Term& of) { return op("ReduceMean", {of, integers({chance(8) ? axis_of(x) : -1})}); };
    const Term centered = chance(3) ? x : op("Sub", {x, mean(x)});
    const Term square = chance(2) ? op("Mul", {centered, centered}) : op("Pow", {centered, real(chance(8) ? 4 : 2)});
    const Term normal = op("Div", {chance(8) ? x : centered, op("Sqrt", {op("Add", {mean(square), real(0.05)})})});
    if (chance(4)) pool_.push_back(centered);
    const Term scaled = op("Mul", {normal, weight(chance(6) ? Extents{1, 1} : Extents{x.size(-1)})});
    return chance(3) ? scaled : op("Add", {scaled, weight({x.size(-1)})});
  }

  Term activated(const Term& x) {
    if (chance(3)) return op("Mul", {op("Sigmoid", {chance(4) ? any() : x}), x});
    const Term gate = op("Add", {op("Erf", {op("Div", {x, real(chance(4) ? 1.5 : std::sqrt(2.0))})}), real(1)});
    return op("Mul", {op("Mul", {x, gate}), real(chance(4) ? 0.6 : 0.5)});
  }

  Term attended(const Term& given) {
    const Term x = given.rank() == 3 ? op("Tanh", {given}) : pool_[0];
    const Term memory = chance(4) ? pool_[1] : x;
    const auto heads = [&](const Term& of, const Integers& order) {
      return transpose(op("Reshape", {linear(of), op("Concat", {size(of, 0), size(of, 1), integers({2, 2})})}), order);
    };
    Term scores = op("Div", {op("MatMul", {heads(x, {0, 2, 1, 3}), heads(memory, {0, 2, 3, 1})}), real(2)});
    if (chance(2)) {
      const Term column = op("Gather", {pool_[1], integer(0)}, {{"axis", 2}});
      const Term hidden = cast(op("Greater", {column, real(0.5)}), DType::kFloat32);
      scores = op("Add", {scores, op("Mul", {op("Unsqueeze", {hidden, integers({1, between(2, 3)})}), real(-20)})});
    }
    const Term weights = op("Softmax", {scores}, {{"axis", chance(6) ? 2 : -1}});
    if (chance(6)) pool_.push_back(weights);
    const Term mixed = transpose(op("MatMul", {weights, heads(memory, {0, 2, 1, 3})}), {0, 2, 1, 3});
    return op("Reshape", {mixed, op("Concat", {size(x, 0), size(x, 1), integers({kWidth})})});
  }

  Term branched(const Term& x) {
    if (depth_ == 2) return x;
    const Term choice = condition(x);
    std::vector<Term> ends;
    const auto branch = [&] { return Values{ends.emplace_back(inner_steps(x)).id}; };
    Term result{add_if(builder_, choice.id, branch, branch)[0]};
    for (size_t i = 0; i < kTrials; ++i) result.trials[i] = ends[choice.trials[i].integer_at(0) != 0 ? 0 : 1].trials[i];
    return result;
  }

  Term looped(const Term& x) {
    if (depth_ == 2) return x;
    const bool grows = depth_ == 0 && x.rank() > 0 && chance(3);
    const Term turns = op("Min", {op("Squeeze", {some_size(), integers({0})}), integer(3)});
    const Types arguments = {{DType::kInt64, Shape{}}, {DType::kBool, Shape{}}, {DType::kFloat32}};
    const Block body = builder_.block("body", arguments, [&](const Values& given) {
      const Term carried{given[2], x.trials};
      if (grows) {
        const ValueId length = builder_.select(builder_.op("Shape", {carried.id}), 0, 0);
        return Values{given[1], builder_.op("Concat", {carried.id, x.id}), length};
      }
      const Term end = inner_steps(carried);
      const bool fits = std::ranges::equal(end.trials, x.trials, {}, &Tensor::shape, &Tensor::shape);
      return Values{given[1], builder_.op("Tanh", {fits ? end.id : carried.id})};
    });
    const Values outputs = builder_.node(*find_operator("Loop"), {turns.id, ValueId::kNone, x.id}, {}, {body});
    if (!grows) return {outputs[0], x.trials};
    results_.insert(results_.end(), outputs.begin(), outputs.end());
    return x;
  }

  Term inner_steps(const Term& start) {
    const size_t visible = pool_.size();
    pool_.push_back(start);
    ++depth_;
    grow(between(0, 4));
    --depth_;
    Term end = pool_.back();
    pool_.resize(visible);
    return end;
  }

  // Never of computed floats, where a rounding could tip it.
  Term condition(const Term& x) {
    if (x.rank() == 0 || chance(3)) return flag_;
    return op(chance(2) ? "Equal" : "Greater",
              {size(x, axis_of(x)), chance(2) ? some_size() : integers({between(0, 4)})});
  }

  Term op(std::string_view name, const std::vector<Term>& operands, const Attributes& attributes = {}) {
    Node node{.definition = find_operator(name), .op = std::string(name), .outputs = {ValueId::kNone}};
    if (node.definition == nullptr) throw std::logic_error(node.op);
    node.attributes = node.definition->attributes;
    for (const auto& [key, value] : attributes) node.attributes.set(key, value);
    Term result;
    for (size_t i = 0; i < kTrials; ++i) {
      std::vector<Tensor> inputs;
      inputs.reserve(operands.size());
      for (const Term& operand : operands) inputs.push_back(operand.trials[i]);
      const Tensor& value = result.trials[i] = evaluate(node, inputs)[0];
      const auto moderate = [](double element) { return std::abs(element) <= kMaxMagnitude; };
      if (value.count() == 0 || value.count() > kMaxElements || value.shape.rank() > 5) fail("unsuitable size");
      if (!std::ranges::all_of(values_of(value), moderate)) fail("unsuitable values");
    }
    for (const Term& operand : operands) node.inputs.push_back(operand.id);
    result.id = builder_.node(*node.definition, node.inputs, attributes, {}, 1)[0];
    return result;
  }

  Term known(const Tensor& tensor) { return {builder_.constant(Constant::of(tensor)), {tensor, tensor, tensor}}; }
  Term weight(const Extents& shape, double low = -1) { return known(random_tensor(shape, random_(), low)); }
  Term real(double value) { return known(Tensor::of<float>({}, {static_cast<float>(value)})); }
  Term integer(int64_t value) { return known(Tensor::of<int64_t>({}, {value})); }
  Term integers(const Integers& values) { return known(Tensor::of({std::ssize(values)}, values)); }
  Term cast(const Term& x, DType dtype) { return op("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}}); }
  Term transpose(const Term& x, const Integers& order) { return op("Transpose", {x}, {{"perm", order}}); }

  Term size(const Term& x, int64_t axis) {
    if (chance(3)) return op("Gather", {op("Shape", {x}), integers({axis})});
    return op("Unsqueeze", {op("Gather", {op("Shape", {x}), integer(axis)}), integers({0})});
  }
  Term some_size() {
    const Term x = any();
    return size(x, axis_of(x));
  }

  Term any() { return pool_[between(0, std::ssize(pool_) - 1)]; }
  Term recent() { return chance(4) ? any() : pool_.back(); }
  int64_t axis_of(const Term& x) { return between(-x.rank(), std::max<int64_t>(x.rank() - 1, 0)); }
  int64_t between(int64_t least, int64_t most) { return least + static_cast<int64_t>(random_() % (most - least + 1)); }
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }

  Integers list(int64_t count, int64_t least, int64_t most) {
    Integers values(count);
    for (int64_t& value : values) value = between(least, most);
    return values;
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  std::mt19937 random_;
  Builder builder_;
  std::vector<Term> pool_;  // Of floats that the open block can read.
  Term flag_;
  Values results_;
  int depth_ = 0;
};

}  // namespace

Graph generate_graph(uint32_t seed) { return Generator(seed).generate(); }

std::vector<Tensor> generate_inputs(const CallSizes& sizes) {
  return {random_tensor({sizes.batch, sizes.length, kWidth}, 1),
          random_tensor({sizes.other_batch, sizes.length, kWidth}, 2),
          random_tensor({sizes.batch, 2, sizes.length, 3}, 3), boolean(sizes.length % 3 == 0)};
}

}  // namespace burnish
