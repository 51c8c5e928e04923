// Whatever is inferred about a random symbolic graph must hold whenever its nodes run.
#include <limits>
#include <map>

#include "base/error.h"
#include "ir/evaluator.h"
#include "support/graphs.h"

namespace burnish {
namespace {

const std::array<std::string, 3> kSymbols = {"a", "b", "c"};

class RandomShapes : public Builder {
 public:
  explicit RandomShapes(uint32_t seed) : random_(seed) {
    for (int i = 0; i < 3; ++i) {
      Shape shape(between(1, 3));
      for (Dim& size : shape) size = chance(3) ? Dim(between(1, 4)) : Dim::symbol(kSymbols[between(0, 2)]);
      tensors_.push_back(input(text("x{}", i), floats(shape)));
    }
    for (int i = 0; i < 12; ++i) {
      try {
        tensors_.push_back(next(any()));
        output(text("y{}", i), tensors_.back());
      } catch (const Error&) {
        continue;  // A rule refused what was drawn.
      }
    }
  }

  int64_t between(int64_t least, int64_t most) { return least + static_cast<int64_t>(random_() % (most - least + 1)); }

 private:
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }
  ValueId any() { return tensors_[between(0, std::ssize(tensors_) - 1)]; }

  // A list of one integer: a number, or a formula of sizes.
  ValueId term(ValueId near, int64_t least) {
    if (chance(3)) return integers({between(least, 3)});
    const ValueId size = op("Gather", {op("Shape", {chance(4) ? any() : near}), integers({between(-2, 1)})});
    if (!chance(3)) return size;
    return op(std::array{"Add", "Sub", "Mul"}[between(0, 2)], {size, term(near, least)});
  }

  ValueId terms(ValueId near, int64_t count, int64_t least) {
    Values parts;
    while (std::ssize(parts) < count) parts.push_back(term(near, least));
    return op("Concat", parts);
  }

  ValueId bound(ValueId near) {
    using Limits = std::numeric_limits<int64_t>;
    if (chance(2)) return term(near, -4);
    return integers({std::array<int64_t, 7>{Limits::min(), Limits::max(), INT32_MAX, -1, 0, 1, -3}[between(0, 6)]});
  }

  ValueId next(ValueId x) {
    const int64_t rank = type(x).rank();
    const int64_t axis = between(-rank, std::max<int64_t>(rank - 1, 0));
    const auto scalar_term = [&] { return op("Squeeze", {term(x, -2)}); };
    switch (between(0, 17)) {
      case 0: return op("Reshape", {x, terms(x, between(1, 3), -1)}, {{"allowzero", between(0, 1)}});
      case 1: return op("Reshape", {x, op("Concat", {terms(x, between(1, 2), 0), integers({-1})})});
      case 2: return op("Flatten", {x}, {{"axis", axis}});
      case 3: return chance(2) ? unsqueeze(x, {axis}) : op("Squeeze", {x, integers({axis})});
      case 4: return op("Expand", {x, terms(x, between(1, 3), 0)});
      case 5:
        return op("ConstantOfShape", {terms(x, between(1, 2), 0)},
                  {{"value", Constant::of(Tensor::of<int64_t>({1}, {3}))}});
      case 6: return op("Range", {scalar_term(), scalar_term(), scalar_term()});
      case 7: return op("Gather", {x, terms(x, between(1, 2), -1)}, {{"axis", axis}});
      case 8: return op("Concat", {x, chance(2) ? x : any()}, {{"axis", axis}});
      case 9:
        return node(*find_operator("Split"), {x, chance(2) ? terms(x, 2, 0) : ValueId::kNone}, {{"axis", axis}}, {},
                    2)[between(0, 1)];
      case 10: return op("Transpose", {x});
      case 11: return op("Tile", {x, terms(x, rank, 0)});
      case 12:
        return op("Pad", {x, terms(x, 2, -2), ValueId::kNone, integers({axis})},
                  {{"mode", chance(2) ? "constant" : "reflect"}});
      case 13:
        return chance(4) ? op("Size", {x}) : op("Shape", {x}, {{"start", between(-3, 1)}, {"end", between(-1, 4)}});
      case 14: return op("TopK", {x, term(x, 0)}, {{"axis", axis}});
      default:
        return op("Slice", {x, bound(x), bound(x), integers({axis}), integers({chance(2) ? 1 : between(-3, 3)})});
    }
  }

  std::mt19937 random_;
  Values tensors_;
};

// The sizes of symbols in one run. An anonymous one takes its size from its first use, and must keep it.
class Sizes {
 public:
  std::map<std::string, int64_t> symbols;

  bool agrees(const Dim& claim, int64_t actual) {
    if (!claim.known()) return true;
    if (const Dim rest = claim - claim.offset(); rest.name() != nullptr) {
      if (symbols.try_emplace(*rest.name(), actual - claim.offset()).first->second < 0) return false;
    }
    for (const auto& [earlier, size] : seen_) {
      if (earlier == claim && size != actual) return false;
    }
    seen_.emplace_back(claim, actual);
    bool bound = true;
    const int64_t size = claim.evaluate([&](const std::string& name) {
      bound = bound && symbols.contains(name);
      return bound ? symbols[name] : 0;
    });
    return !bound || size == actual;
  }

  bool agrees(const TensorType& type, const Tensor& tensor) {
    bool all = type.dtype == tensor.dtype && (!type.shape || type.rank() == tensor.shape.rank());
    for (int axis = 0; all && type.shape && axis < type.rank(); ++axis)
      all = agrees(type.dim(axis), tensor.shape[axis]);
    for (int64_t i = 0; all && type.contents && i < tensor.count(); ++i) {
      all = agrees((*type.contents)[i], tensor.integer_at(i));
    }
    return all;
  }

 private:
  std::vector<std::pair<Dim, int64_t>> seen_;
};

// What inference assumes away: a computed size of zero that copies another size of an empty input.
bool copies_by_computed_zero(const Graph& graph, const Node& node, const std::vector<Tensor>& inputs) {
  if (!node.is("Reshape") || node.attributes.integer("allowzero") != 0 || inputs[0].count() > 0) return false;
  for (int axis = 0; axis < std::min<int64_t>(inputs[1].count(), inputs[0].shape.rank()); ++axis) {
    const auto& contents = graph.type(node.inputs[1]).contents;
    if (contents && (*contents)[axis] != 0 && inputs[1].integer_at(axis) == 0 && inputs[0].shape[axis] != 0)
      return true;
  }
  return false;
}

// Empty where the node cannot run on these inputs, or would make a large tensor.
std::vector<Tensor> run_if_valid(const Graph& graph, const Node& node, const std::map<ValueId, Tensor>& made) {
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs) {
    if (!graph.constant(input) && !made.contains(input)) return {};
    inputs.push_back(graph.constant(input) ? graph.constant(input)->materialize() : made.at(input));
  }
  if (copies_by_computed_zero(graph, node, inputs)) return {};
  inputs.resize(node.definition->padded_input_count(inputs.size()));
  try {
    std::vector<TensorView> outputs(node.outputs.size());
    infer_extents(*node.definition, node.attributes, std::vector<TensorView>(inputs.begin(), inputs.end()), outputs);
    return outputs[0].count() > 2000 ? std::vector<Tensor>() : evaluate(node, inputs);
  } catch (const Error&) {
    return {};
  }
}

TEST(ShapeInference, HoldsForRandomGraphsAndSizes) {
  std::map<std::string, int> checked;
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    RandomShapes random(seed);
    const Graph graph = random.finish();
    for (int round = 0; round < 6; ++round) {
      Sizes sizes;
      for (const std::string& name : kSymbols) sizes.symbols[name] = random.between(0, round < 3 ? 2 : 5);
      std::map<ValueId, Tensor> made = {{ValueId::kNone, Tensor()}};
      for (const ValueId input : graph.body.inputs) {
        Extents shape;
        for (const Dim& size : graph.type(input).dims()) {
          shape.push_back(size.evaluate([&](const std::string& name) { return sizes.symbols[name]; }));
        }
        made[input] = random_tensor(shape, seed);
      }
      for (const Node& node : graph.body.nodes) {
        const std::vector<Tensor> results = run_if_valid(graph, node, made);
        for (size_t i = 0; i < results.size(); ++i) {
          ASSERT_TRUE(sizes.agrees(graph.type(node.outputs[i]), made[node.outputs[i]] = results[i])) << text(
              "seed {}: {} gave {} for {}, where a, b and c are {}, {} and {}\n{}", seed, node, results[i].shape,
              graph.type(node.outputs[i]), sizes.symbols["a"], sizes.symbols["b"], sizes.symbols["c"], graph);
          ++checked[node.op];
        }
      }
    }
  }
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "ConstantOfShape", "Range", "Gather",
                         "Concat", "Split", "Transpose", "Tile", "Pad", "Shape", "Size", "TopK", "Slice"}) {
    EXPECT_GT(checked[op], 200) << op;
  }
}

}  // namespace
}  // namespace burnish
