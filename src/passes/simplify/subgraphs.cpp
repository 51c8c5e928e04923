// How a sweep goes through nodes with blocks.
#include "passes/simplify/simplifier.h"

namespace burnish::simplifying {
namespace {

// Each guess builds a body again, so the cost multiplies with nesting.
constexpr int kMaxGuesses = 4;
constexpr int kMaxGuessingDepth = 2;
// A Loop and its body both take two values before the carried ones, and the body gives one before them.
constexpr size_t kFirstCarried = 2;

Types types_of(const Graph& graph, const Values& values) {
  Types types;
  for (const ValueId value : values) types.push_back(graph.type(value));
  return types;
}

/// Forgets what `guess` says and `result` does not bear out. Returns whether there was any such thing.
bool weaken(TensorType& guess, const TensorType& result) {
  if (!guess.shape) return false;
  if (!result.shape || result.rank() != guess.rank()) {
    guess.shape.reset();
    return true;
  }
  bool weakened = false;
  for (int64_t axis = 0; axis < guess.rank(); ++axis) {
    if (!guess.dim(axis).known() || guess.dim(axis) == result.dim(axis)) continue;
    (*guess.shape)[axis] = Dim::unknown();
    weakened = true;
  }
  return weakened;
}

}  // namespace

bool Simplifier::inline_branch(const Node& node) {
  if (!node.is("If") || node.blocks.size() != 2) return false;
  const ConstantPtr condition = graph().constant(mapped(node.input(0)));
  if (!condition || condition->dtype() != DType::kBool || condition->shape().count() != 1) return false;
  const Block& branch = node.blocks[condition->materialize().integer_at(0) != 0 ? 0 : 1];
  if (!branch.inputs.empty() || branch.outputs.size() < node.outputs.size()) return false;
  visit(branch);
  replace(node, mapped(branch.outputs));
  return true;
}

Block Simplifier::rebuild(const Block& inner, const Types& inputs) {
  const size_t mark = sizes_.mark();
  Block result = block(inner.name, inputs, [&](const Values& arguments) {
    for (size_t position = 0; position < arguments.size(); ++position) {
      replace(inner.inputs[position], arguments[position]);
      sizes_.offer_axes(arguments[position], graph().type(arguments[position]));
    }
    visit(inner);
    return mapped(inner.outputs);
  });
  sizes_.forget_since(mark);
  return result;
}

// A proof by induction: the sizes that the carried values start with hold in every turn if a turn keeps them.
std::optional<Block> Simplifier::rebuild_with_kept_sizes(const Node& loop, const Block& body) {
  if (!loop.is("Loop") || !source().origin || guessing_depth_ == kMaxGuessingDepth) return std::nullopt;
  if (body.inputs.size() != loop.inputs.size() || body.outputs.size() + 1 < body.inputs.size()) return std::nullopt;
  Types guesses = types_of(source(), body.inputs);
  for (size_t i = kFirstCarried; i < guesses.size(); ++i) guesses[i].shape = graph().type(mapped(loop.inputs[i])).shape;
  for (int attempt = 0; attempt < kMaxGuesses; ++attempt) {
    const bool changed = changed_;
    ++guessing_depth_;
    Block result = rebuild(body, guesses);
    --guessing_depth_;
    bool weakened = false;
    for (size_t i = kFirstCarried; i < guesses.size(); ++i)
      weakened |= weaken(guesses[i], graph().type(result.outputs[i - 1]));
    if (!weakened) return result;
    changed_ = changed;
  }
  return std::nullopt;
}

void Simplifier::copy_as_it_is(const Node& node) {
  std::vector<Block> blocks;
  for (const Block& inner : node.blocks) {
    std::optional<Block> refined = rebuild_with_kept_sizes(node, inner);
    blocks.push_back(refined ? std::move(*refined) : rebuild(inner, types_of(source(), inner.inputs)));
  }
  set_scope(node.scope);
  Values inputs = mapped(node.inputs);
  if (node.definition != nullptr) {
    replace(node, Builder::node(*node.definition, std::move(inputs), node.attributes, std::move(blocks),
                                node.outputs.size()));
  } else {
    replace(node, foreign(node.domain, node.op, std::move(inputs), node.attributes, types_of(source(), node.outputs),
                          std::move(blocks)));
  }
}

}  // namespace burnish::simplifying
