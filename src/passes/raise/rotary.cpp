// Rotary: each pair of elements of a row, turned by an angle whose cosine and sine come from tables.
#include <algorithm>

#include "passes/raise/algebra.h"
#include "passes/raise/cuts.h"
#include "passes/raise/rules.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;

bool joins_last_axis(const Graph& graph, const Node* node) {
  if (node == nullptr || !node->is("Concat") || node->inputs.size() != 2 || !graph.type(node->output()).shape)
    return false;
  const int64_t axis = node->attributes.integer("axis");
  return axis == -1 || axis == graph.type(node->output()).rank() - 1;
}

/// Rows that are put together from the first and the second elements of their pairs.
struct Pairing {
  std::array<ValueId, 2> halves = {ValueId::kNone, ValueId::kNone};
  bool interleaved;
};

std::optional<Pairing> pairing_of(const Rewriter& b, const Node* node) {
  const Graph& graph = b.source();
  if (joins_last_axis(graph, node)) return Pairing{{node->inputs[0], node->inputs[1]}, false};
  const Node* stack = node != nullptr && is_view(*node) ? b.usage().producer(node->inputs[0]) : nullptr;
  if (!joins_last_axis(graph, stack)) return std::nullopt;
  Pairing pairing{.interleaved = true};
  for (size_t side = 0; side < 2; ++side) {
    const Node* lifted = b.usage().producer(stack->inputs[side]);
    if (lifted == nullptr || !is_view(*lifted)) return std::nullopt;
    pairing.halves[side] = lifted->inputs[0];
    Shape shape = graph.type(lifted->inputs[0]).shape.value_or(Shape());
    if (shape.empty()) return std::nullopt;
    Shape joined = shape;
    joined.back() = joined.back() * 2;
    shape.emplace_back(1);
    if (graph.type(lifted->output()).shape != shape || graph.type(node->output()).shape != joined) return std::nullopt;
  }
  return pairing;
}

/// The first `width` elements of each row of a value.
struct RowStart {
  ValueId rows = kNone;
  int64_t width = 0;

  friend bool operator==(const RowStart&, const RowStart&) = default;
};

std::optional<Cut> columns_of(const Rewriter& b, ValueId value) {
  const auto cut = cut_of(b, value);
  return cut && cut->axis == b.source().type(cut->source).rank() - 1 ? cut : std::nullopt;
}

bool is_run_from(const std::optional<Cut>& cut, int64_t first) { return cut && cut->step == 1 && cut->first == first; }

bool is_exactly(const Rewriter& b, ValueId value, const RowStart& start) {
  if (start.rows == kNone) return false;
  if (value == start.rows) return b.source().type(value).dim(-1) == start.width;
  const auto cut = columns_of(b, value);
  return is_run_from(cut, 0) && RowStart{cut->source, cut->count} == start;
}

/// The pairs of which `value` has the first (0) or the second (1) elements. With no rows if it is nothing of the kind.
RowStart pairs_behind(const Rewriter& b, ValueId value, int64_t half, bool interleaved) {
  const auto cut = columns_of(b, value);
  if (!cut || 2 * cut->count > b.source().type(cut->source).fixed(-1)) return {};
  const bool placed = interleaved ? cut->step == 2 && cut->first == half : is_run_from(cut, half * cut->count);
  return placed ? RowStart{cut->source, 2 * cut->count} : RowStart();
}

ValueId negated(const Rewriter& b, ValueId value) {
  if (const Node* negation = b.usage().producer(value, "Neg")) return negation->inputs[0];
  const Node* product = b.usage().producer(value, "Mul");
  for (size_t side = 0; product != nullptr && side < 2; ++side) {
    if (number_in(b.source(), product->inputs[1 - side]) == -1) return product->inputs[side];
  }
  return kNone;
}

/// The other factor of a product, one of whose factors passes `test`. Else kNone.
ValueId cofactor(const Rewriter& b, ValueId value, FunctionRef<bool(ValueId)> test) {
  const Node* product = b.usage().producer(value, "Mul");
  if (product == nullptr) return kNone;
  return test(product->inputs[0]) ? product->inputs[1] : test(product->inputs[1]) ? product->inputs[0] : kNone;
}

struct Turn {
  RowStart x;
  ValueId cos = kNone;
  ValueId sin = kNone;
  bool interleaved = false;
};

// x * cos + (-second, first) * sin
std::optional<Turn> match_quarter_turn(const Rewriter& b, const Node& sum) {
  for (size_t side = 0; side < 2; ++side) {
    Turn turn;
    turn.sin = cofactor(b, sum.inputs[side], [&](ValueId factor) {
      const auto pairing = pairing_of(b, b.usage().producer(factor));
      if (!pairing) return false;
      turn.interleaved = pairing->interleaved;
      turn.x = pairs_behind(b, pairing->halves[1], 0, turn.interleaved);
      return turn.x.rows != kNone && turn.x == pairs_behind(b, negated(b, pairing->halves[0]), 1, turn.interleaved);
    });
    turn.cos = cofactor(b, sum.inputs[1 - side], [&](ValueId factor) { return is_exactly(b, factor, turn.x); });
    if (turn.sin != kNone && turn.cos != kNone) return turn;
  }
  return std::nullopt;
}

// (first * cos - second * sin, second * cos + first * sin)
std::optional<Turn> match_halves(const Rewriter& b, const Node& node) {
  const auto pairing = pairing_of(b, &node);
  const Node* difference = pairing ? b.usage().producer(pairing->halves[0], "Sub") : nullptr;
  const Node* sum = pairing ? b.usage().producer(pairing->halves[1], "Add") : nullptr;
  if (difference == nullptr || sum == nullptr) return std::nullopt;
  Turn turn{.interleaved = pairing->interleaved};
  const auto table_of = [&](ValueId product, int64_t half) {
    return cofactor(b, product, [&](ValueId factor) {
      const RowStart pairs = pairs_behind(b, factor, half, turn.interleaved);
      if (turn.x.rows == kNone) turn.x = pairs;
      return pairs.rows != kNone && pairs == turn.x;
    });
  };
  turn.cos = table_of(difference->inputs[0], 0);
  turn.sin = table_of(difference->inputs[1], 1);
  for (size_t side = 0; turn.cos != kNone && turn.sin != kNone && side < 2; ++side) {
    if (table_of(sum->inputs[side], 1) == turn.cos && table_of(sum->inputs[1 - side], 0) == turn.sin) return turn;
  }
  return std::nullopt;
}

// Turns the heads before they are moved to the front, where that is how they came, so that nothing need move them.
ValueId build_rotary(Rewriter& b, const Turn& turn, ValueId rows) {
  const Graph& graph = b.source();
  const Attributes attributes = {{"width", turn.x.width}, {"interleaved", turn.interleaved ? 1 : 0}};
  const Integers order = {0, 2, 1, 3};
  const Node* move = b.usage().producer(rows, "Transpose");
  const auto serves_all_heads = [&](ValueId table) {
    return graph.type(table).rank() < 3 || graph.type(table).dim(-3) == 1;
  };
  if (move == nullptr || move->attributes.integers("perm") != order || !serves_all_heads(turn.cos) ||
      !serves_all_heads(turn.sin)) {
    return b.op("Rotary", b.mapped({rows, turn.cos, turn.sin}), attributes);
  }
  const auto moved = [&](ValueId table) {
    const int64_t rank = graph.type(table).rank();
    return b.unsqueeze(rank < 3 ? b.mapped(table) : b.op("Squeeze", {b.mapped(table), b.integers({rank - 3})}), {-2});
  };
  const ValueId turned = b.op("Rotary", {b.mapped(move->inputs[0]), moved(turn.cos), moved(turn.sin)}, attributes);
  return b.op("Transpose", {turned}, {{"perm", order}});
}

std::optional<Turn> match_turn(const Rewriter& b, const Node& node) {
  const auto turn = node.is("Add") ? match_quarter_turn(b, node) : match_halves(b, node);
  return turn && is_floating(b.source().type(turn->x.rows).dtype) ? turn : std::nullopt;
}

// `columns` is how many elements of a row each column of the tables serves.
bool tables_fit(const Graph& graph, const Turn& turn, int64_t columns) {
  const TensorType& x = graph.type(turn.x.rows);
  return std::ranges::all_of(std::array{turn.cos, turn.sin}, [&](ValueId value) {
    const TensorType& table = graph.type(value);
    bool fits = table.shape && table.rank() >= 1 && table.rank() <= x.rank() && table.dim(-1) * columns == turn.x.width;
    for (int64_t axis = -2; fits && axis >= -table.rank(); --axis) fits = x.dim(axis) != 1 || table.dim(axis) == 1;
    return fits;
  });
}

// The rows that `start` and then `rest` make up, or kNone.
ValueId rows_made_of(const Rewriter& b, const RowStart& start, ValueId rest) {
  const auto tail = columns_of(b, rest);
  if (!is_run_from(tail, start.width) || b.source().type(tail->source).dim(-1) != start.width + tail->count)
    return kNone;
  return start.rows == tail->source || is_exactly(b, start.rows, {tail->source, start.width}) ? tail->source : kNone;
}

}  // namespace

// The start of a row is raised on its own first, and that one is left unused by the one that takes in the rest.
bool raise_rotary(Raiser& b, const Node& node) {
  const Graph& graph = b.source();
  const Node* start = joins_last_axis(graph, &node) ? b.usage().producer(node.inputs[0]) : nullptr;
  auto turn = start != nullptr ? match_turn(b, *start) : std::nullopt;
  const ValueId rows = turn ? rows_made_of(b, turn->x, node.inputs[1]) : kNone;
  const Node& turning = rows != kNone ? *start : node;
  if (rows == kNone) turn = match_turn(b, node);
  if (!turn) return false;
  if (!tables_fit(graph, *turn, turning.is("Add") ? 1 : 2)) {
    return b.decline("Rotary", turning, "its tables are not known to have a column for each element that they turn");
  }
  ValueId turned = build_rotary(b, *turn, rows != kNone ? rows : turn->x.rows);
  if (rows == kNone && graph.type(turn->x.rows).dim(-1) != turn->x.width) {
    turned = b.op("Slice", {turned, b.integers({0}), b.integers({turn->x.width}), b.integers({-1})});
  }
  b.replace(node, {turned});
  return true;
}

}  // namespace burnish::raising
