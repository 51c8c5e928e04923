#include "passes/raise/head_layout.h"

#include <algorithm>
#include <cstring>

#include "passes/raise/algebra.h"
#include "passes/raise/cuts.h"

namespace burnish::raising {
namespace {

using Digits = std::vector<Digit>;
using Form = HeadSource::Form;

// Bounds the work for each attention, so that raising stays linear in the size of a graph.
constexpr int kMostSteps = 32;

void append(Digits& digits, const Digit& next) {
  if (next.size == 1) return;
  Digit* last = digits.empty() ? nullptr : &digits.back();
  if (last != nullptr && last->role == next.role && next.role != Role::kPart &&
      last->stride == next.stride * next.size) {
    *last = {next.role, last->size * next.size, next.stride};
  } else {
    digits.push_back(next);
  }
}

Digits flattened(const Layout& layout) {
  Digits all;
  for (const Digits& axis : layout) {
    for (const Digit& digit : axis) append(all, digit);
  }
  return all;
}

Dim quotient(const Dim& whole, const Dim& part) { return whole == part ? 1 : whole.divided_by(part); }

// The same elements in the same order, under another shape.
std::optional<Layout> regrouped(const Layout& layout, const Shape& shape) {
  Digits digits = flattened(layout);
  auto next = digits.begin();
  Layout result;
  for (Dim left : shape) {
    Digits& axis = result.emplace_back();
    while (left != 1) {
      if (next == digits.end()) return std::nullopt;
      if (const Dim rest = quotient(left, next->size); rest.known()) {
        axis.push_back(*next++);
        left = rest;
        continue;
      }
      next->size = next->size.divided_by(left);
      if (!next->size.known() || next->role == Role::kPart) return std::nullopt;
      axis.push_back({next->role, left, next->stride * next->size});
      left = 1;
    }
  }
  return next == digits.end() ? std::optional(result) : std::nullopt;
}

// Only heads may be repeats of each other.
std::optional<Layout> before_expanding(const Layout& layout, const Shape& narrow, const Shape& wide) {
  Layout result;
  const size_t added = wide.size() - narrow.size();
  for (size_t axis = 0; axis < wide.size(); ++axis) {
    const Dim size = axis < added ? 1 : narrow[axis - added];
    const auto is_head = [](const Digit& digit) { return digit.role == Role::kHead; };
    if (size != wide[axis] && (size != 1 || !std::ranges::all_of(layout[axis], is_head))) return std::nullopt;
    if (axis >= added) result.push_back(size == 1 ? Digits() : layout[axis]);
  }
  return result;
}

/// A value on the way back from an operand.
struct Trail {
  ValueId value;
  Layout layout;
  double scale = 1;
  /// Whether something else reads a value on the way, before any was cut from a larger one.
  bool shared = false;

  bool is_cut() const { return std::ranges::count(flattened(layout), Role::kPart, &Digit::role) > 0; }

  bool step_back(const Rewriter& b) {
    const Graph& graph = b.source();
    const Node* node = b.usage().producer(value);
    if (node == nullptr || !graph.type(node->input(0)).shape) return false;
    shared = shared || (!is_cut() && b.usage().use_count(value) > 1);
    if (node->is("Mul") || node->is("Div")) return unscale(graph, *node);
    const Shape& shape = graph.type(node->inputs[0]).dims();
    std::optional<Layout> earlier;
    if (is_view(*node)) {
      earlier = regrouped(layout, shape);
    } else if (node->is("Expand")) {
      earlier = before_expanding(layout, shape, graph.type(value).dims());
    } else if (node->is("Transpose")) {
      earlier.emplace(layout.size());
      const Integers order = permutation_of(graph, *node);
      for (size_t axis = 0; axis < order.size(); ++axis) (*earlier)[order[axis]] = layout[axis];
    } else {
      earlier = before_cutting(b, *node);
    }
    if (!earlier) return false;
    layout = std::move(*earlier);
    value = node->inputs[0];
    return true;
  }

  bool unscale(const Graph& graph, const Node& node) {
    for (size_t side = 0; side < (node.is("Mul") ? 2U : 1U); ++side) {
      const auto number = number_in(graph, node.inputs[1 - side]);
      if (!number || graph.type(node.inputs[side]).shape != graph.type(value).shape) continue;
      scale = node.is("Mul") ? scale * *number : scale / *number;
      value = node.inputs[side];
      return true;
    }
    return false;
  }

  std::optional<Layout> before_cutting(const Rewriter& b, const Node& node) const {
    const TensorType& whole = b.source().type(node.inputs[0]);
    Layout earlier = layout;
    if (node.is("Gather")) {
      const TensorType& index = b.source().type(node.inputs[1]);
      const int64_t axis = normalize_axis(node.attributes.integer("axis"), whole.rank());
      const auto part = index.contents && index.rank() == 0 ? index.contents->front().value() : std::nullopt;
      if (!part || *part < 0 || *part >= whole.dim(axis).value().value_or(0)) return std::nullopt;
      earlier.insert(earlier.begin() + axis, {{Role::kPart, whole.dim(axis), *part}});
      return earlier;
    }
    const auto cut = cut_of(b, value);
    if (!cut || cut->step != 1 || cut->first % cut->count != 0 || whole.fixed(cut->axis) % cut->count != 0) {
      return std::nullopt;
    }
    Digits& axis = earlier[cut->axis];
    axis.insert(axis.begin(), {Role::kPart, whole.fixed(cut->axis) / cut->count, cut->first / cut->count});
    return earlier;
  }
};

// Whether each axis has some of the roles that `form` gives it, each at most once and in that order.
bool has_form(const Layout& layout, const std::vector<std::vector<Role>>& form) {
  return std::ranges::equal(layout, form, [](const Digits& axis, const std::vector<Role>& roles) {
    auto next = roles.begin();
    for (const Digit& digit : flattened({axis})) {
      next = std::find(next, roles.end(), digit.role);
      if (next == roles.end()) return false;
      ++next;
    }
    return true;
  });
}

std::optional<Form> form_of(const Layout& layout) {
  using enum Role;
  if (has_form(layout, {{kBatch}, {kPosition}, {kHead, kFeature}})) return Form::kRows;
  if (has_form(layout, {{kBatch}, {kPosition}, {kHead}, {kFeature}})) return Form::kSplitRows;
  if (has_form(layout, {{kBatch}, {kHead}, {kPosition}, {kFeature}})) return Form::kHeadsFirst;
  if (has_form(layout, {{kBatch, kHead}, {kPosition}, {kFeature}})) return Form::kStacked;
  if (has_form(layout, {{kBatch}, {kHead}, {kHead}, {kPosition}, {kFeature}})) return Form::kGrouped;
  if (has_form(layout, {{kPosition}, {kFeature}})) return Form::kMatrix;
  return std::nullopt;
}

// Absent unless each distinct head serves a run of neighbours.
std::optional<int64_t> distinct_heads(const Layout& layout, int64_t heads) {
  Digits digits = flattened(layout);
  std::erase_if(digits, [](const Digit& digit) { return digit.role != Role::kHead; });
  if (digits.empty()) return 1;
  return digits.size() == 1 && digits[0].size * digits[0].stride == heads ? digits[0].size.value() : std::nullopt;
}

std::optional<HeadSource> source_at(const Trail& trail, int64_t heads) {
  const auto form = form_of(trail.layout);
  const auto distinct = distinct_heads(trail.layout, heads);
  if (!form || !distinct) return std::nullopt;
  return HeadSource{trail.value, *form, *distinct, trail.scale};
}

const Node* projection_making(const Rewriter& b, ValueId value) {
  const Node* linear = b.usage().producer(value, "Linear");
  const auto is_stored = [&](ValueId weight) { return weight == ValueId::kNone || b.source().constant(weight); };
  return linear != nullptr && is_stored(linear->input(1)) && is_stored(linear->input(2)) ? linear : nullptr;
}

// The columns that a last axis of heads, parts and features holds for the operand, if they are in its order.
std::optional<Integers> columns_of(Layout layout) {
  if (layout.size() != 3) return std::nullopt;
  Integers columns = {0};
  for (const Digit& digit : layout.back()) {
    if (!digit.size.value()) return std::nullopt;
    const int64_t size = *digit.size.value();
    const int64_t first = digit.role == Role::kPart ? digit.stride.offset() : 0;
    Integers finer;
    for (const int64_t column : columns) {
      for (int64_t i = first; i < (digit.role == Role::kPart ? first + 1 : size); ++i)
        finer.push_back(column * size + i);
    }
    columns = std::move(finer);
  }
  std::erase_if(layout.back(), [](const Digit& digit) { return digit.role == Role::kPart; });
  return form_of(layout) == Form::kRows ? std::optional(columns) : std::nullopt;
}

void note_projection(const Rewriter& b, const Trail& trail, HeadSource& source) {
  if (trail.shared || trail.scale != source.scale) return;
  if (trail.is_cut()) {
    const Node* linear = projection_making(b, trail.value);
    const auto columns = linear != nullptr ? columns_of(trail.layout) : std::nullopt;
    const TensorType& own = b.source().type(source.value);
    const int64_t width = source.form == Form::kRows ? own.fixed(-1) : own.fixed(-1) * source.heads;
    if (!columns || std::ssize(*columns) != width) return;
    source.projection = linear;
    source.columns = *columns;
    return;
  }
  // Parts of unequal widths, as with fewer heads of keys.
  const auto cut = trail.value == source.value && source.form == Form::kRows ? cut_of(b, trail.value) : std::nullopt;
  if (!cut || cut->axis != 2 || b.usage().use_count(trail.value) > 1) return;
  source.projection = projection_making(b, cut->source);
  for (int64_t i = 0; i < cut->count; ++i) source.columns.push_back(cut->first + i * cut->step);
}

ValueId rows_of_constant(Rewriter& b, ValueId value, const Integers& rows) {
  if (value == ValueId::kNone) return value;
  const ConstantPtr whole = b.source().constant(value);
  Extents shape = whole->shape();
  shape[0] = std::ssize(rows);
  const int64_t row_bytes = byte_size(whole->dtype(), whole->columns());
  const auto copy_rows = [rows, row_bytes](std::span<const Tensor> sources, const TensorView& result) {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      std::memcpy(result.bytes() + i * row_bytes, sources[0].bytes() + rows[i] * row_bytes, row_bytes);
    }
  };
  return b.constant(Constant::computed(whole->dtype(), shape, {whole}, copy_rows), b.source()[value].name);
}

}  // namespace

std::vector<HeadSource> find_head_sources(const Rewriter& b, ValueId value, Layout layout, int64_t heads) {
  std::vector<HeadSource> sources;
  Trail swapped{value, layout};
  std::swap(swapped.layout.back(), swapped.layout[layout.size() - 2]);
  Trail trail{value, std::move(layout)};
  if (auto source = source_at(swapped, heads); source && !source_at(trail, heads)) {
    source->turned = true;
    sources.push_back(*source);
  }
  for (int step = 0; step < kMostSteps; ++step) {
    if (const auto source = source_at(trail, heads)) sources.push_back(*source);
    if (!sources.empty() && !sources.back().turned && sources.back().projection == nullptr) {
      note_projection(b, trail, sources.back());
    }
    if (!trail.step_back(b)) break;
  }
  return sources;
}

int64_t count_stacked_heads(const Rewriter& b, ValueId query) {
  const Shape& shape = b.source().type(query).dims();
  Trail trail{query, {{{Role::kBatch, shape[0]}}, {{Role::kPosition, shape[1]}}, {{Role::kFeature, shape[2]}}}};
  int64_t heads = 1;
  for (int step = 0; step < kMostSteps && trail.step_back(b); ++step) {
    if (trail.layout.size() < 3) continue;
    // The fastest digit of the stack is the head where it has an axis beside the batch, or shares the features'.
    for (const Digit& digit : trail.layout.size() == 4 ? trail.layout[1] : trail.layout.back()) {
      if (digit.role == Role::kBatch && digit.stride == 1) heads = digit.size.value().value_or(heads);
    }
  }
  return std::max<int64_t>(heads, 1);
}

ValueId build_operand(Rewriter& b, const HeadSource& source, bool project) {
  if (project) {
    const Node& linear = *source.projection;
    return b.op("Linear", {b.mapped(linear.inputs[0]), rows_of_constant(b, linear.inputs[1], source.columns),
                           rows_of_constant(b, linear.input(2), source.columns)});
  }
  ValueId x = b.mapped(source.value);
  if (source.turned) {
    Integers order;
    for (int64_t axis = 0; axis < b.type(x).rank(); ++axis) order.push_back(axis);
    std::swap(order.back(), order[order.size() - 2]);
    x = b.op("Transpose", {x}, {{"perm", order}});
  }
  const int64_t size = b.type(x).fixed(-1);
  switch (source.form) {
    case Form::kSplitRows: return b.op("Reshape", {x, b.integers({0, 0, source.heads * size})});
    case Form::kStacked: return b.op("Reshape", {b.unsqueeze(x, {1}), b.integers({-1, source.heads, 0, size})});
    case Form::kGrouped:
      return b.op("Squeeze", {b.op("Reshape", {x, b.integers({0, source.heads, 1, 0, size})}), b.integers({2})});
    case Form::kMatrix: return b.unsqueeze(x, {0});
    default: return x;
  }
}

}  // namespace burnish::raising
