#include "workflow/calls/batch.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "workflow/calls/decoder_calls.h"

namespace burnish {
namespace {

template <class T>
Tensor tensor_of(DType dtype, const Extents& shape, std::vector<T>& values) {
  return Tensor::cast_of({dtype_of<T>(), shape, values.data()}, dtype);
}

// A hash of the position, not a generator of <random>, whose distributions differ between standard libraries.
uint64_t random_bits(uint64_t seed, int64_t position) {
  return hash_bytes(std::as_bytes(std::span(&position, 1)), seed);
}

// Where a model does not say, the integers that nearly any model takes.
IntegerRange range_of(const Port& port) {
  if (port.range) return *port.range;
  if (port.type.dtype == DType::kUint8) return {0, 255};
  return {0, port.name == kTokenIds ? 15 : port.name == kTokenTypes ? 0 : 1};
}

/// What the inputs of one batch are made from.
struct Draw {
  uint64_t seed;
  bool positive;
  /// Of the batch's first sequence.
  int64_t length;
};

Tensor random_reals(const Port& port, const Extents& shape, const Draw& draw) {
  constexpr int64_t kMostSettings = 4;
  // A few numbers are settings, such as scales or a threshold, rather than a signal.
  const bool positive =
      draw.positive || (shape.rank() <= 1 && shape.count() <= kMostSettings && port.type.dims() == shape_of(shape));
  const uint64_t seed = hash_text(port.name, draw.seed);
  std::vector<float> values(shape.count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const float value = static_cast<float>(random_bits(seed, i) >> 40) * 0x1p-23F - 1;
    values[i] = positive ? 0.75F + value / 4 : value;
  }
  return tensor_of(port.type.dtype, shape, values);
}

int64_t random_integer(const Port& port, const Extents& shape, int64_t index, uint64_t bits, const Draw& draw) {
  const int64_t column = shape.rank() > 0 ? index % shape.back() : 0;
  if (port.name.ends_with(kTokenMask)) return 1;
  if (port.name.contains("mask")) return column == 0 || bits % 4 != 0 ? 1 : 0;
  // A switch takes turns, so that both of its branches are checked.
  if (port.type.dtype == DType::kBool) return (shape.count() == 1 ? draw.seed : bits) % 2;
  if (port.name.contains("len") && shape.rank() <= 1 && !port.range) return std::max<int64_t>(draw.length - index, 1);
  if (port.name == "position_ids") return port.range ? std::min(column, port.range->max) : column;
  const IntegerRange range = range_of(port);
  const int64_t least = draw.positive ? std::min(std::max<int64_t>(range.min, 1), range.max) : range.min;
  const uint64_t choices = static_cast<uint64_t>(range.max) - least + 1;
  return least + (choices == 0 ? bits : bits % choices);
}

Tensor random_tensor(const Port& port, const Extents& shape, const Draw& draw) {
  if (is_floating(port.type.dtype) && !port.name.contains("mask")) return random_reals(port, shape, draw);
  const uint64_t seed = hash_text(port.name, draw.seed);
  std::vector<int64_t> values(shape.count());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = random_integer(port, shape, i, random_bits(seed, i), draw);
  return tensor_of(port.type.dtype, shape, values);
}

}  // namespace

const Port* token_input(const Signature& signature) {
  const auto comes_from_tokenizer = [](const Port& port) {
    const bool named_so = port.name == kTokenIds || port.name == kTokenTypes || port.name == kTokenMask;
    return (port.optional && port.name != kTokenIds) || (named_so && port.type.shape && port.type.rank() == 2);
  };
  const auto ids = std::ranges::find(signature.inputs, kTokenIds, &Port::name);
  if (is_language_model(signature)) return &*ids;
  return ids != signature.inputs.end() && std::ranges::all_of(signature.inputs, comes_from_tokenizer) ? &*ids : nullptr;
}

TextSettings text_settings_for(const Signature& signature, const std::filesystem::path& folder) {
  const Port* ids = token_input(signature);
  if (ids == nullptr) {
    fail("the model does not take text; its inputs are: {}",
         join(signature.inputs | std::views::transform(&Port::name)));
  }
  if (!has_tokenizer(folder)) fail("text needs a tokenizer, and there is none in '{}'", folder);
  TextSettings settings = text_settings(folder);
  const Dim& length = ids->type.dim(1);
  settings.max_length = std::min(settings.max_length, length.value().value_or(settings.max_length));
  if (length.name() != nullptr && signature.dim_limits.contains(*length.name())) {
    settings.max_length = std::min(settings.max_length, signature.dim_limits.at(*length.name()).max);
  }
  return settings;
}

Batch padded_batch(const Signature& signature, std::span<const Tokens> rows, const TextSettings& settings) {
  const TensorType& type = token_input(signature)->type;
  if (is_language_model(signature)) {
    const TokenGrid grid = padded_grid(rows, type.dim(0).value().value_or(0), settings);
    return decoder_call(signature, grid, 0, grid.length);
  }
  Extents shape{std::ssize(rows), type.dim(1).value().value_or(1)};
  if (!rows.empty()) shape[0] = std::max(shape[0], type.dim(0).value().value_or(0));
  for (const Tokens& row : rows) shape[1] = std::max<int64_t>(shape[1], std::ssize(row.ids));

  Batch batch;
  for (const Port& port : signature.inputs) {
    if (port.optional) continue;
    std::vector<int64_t> values(shape.count(), port.name == kTokenIds ? settings.pad_id : 0);
    for (int64_t index = 0; index < shape[0]; ++index) {
      const Tokens& row = rows[std::min<size_t>(index, rows.size() - 1)];
      const auto start = values.begin() + index * shape[1] + (settings.pad_left ? shape[1] - std::ssize(row.ids) : 0);
      if (port.name == kTokenMask) {
        std::fill_n(start, row.ids.size(), 1);
      } else {
        std::ranges::copy(port.name == kTokenIds ? row.ids : row.type_ids, start);
      }
    }
    batch.push_back({port.name, tensor_of(port.type.dtype, shape, values)});
  }
  return batch;
}

std::set<std::string> dim_names(const Signature& signature) {
  std::set<std::string> names;
  for (const Port& port : signature.inputs) {
    for (const Dim& dim : port.type.dims()) {
      for (const Dim::Term& term : dim.terms()) names.insert(term.symbols.begin(), term.symbols.end());
    }
  }
  return names;
}

int64_t rows_of(const Batch& batch) {
  const auto first =
      std::ranges::find_if(batch, [](const NamedTensor& input) { return input.tensor.shape.rank() > 0; });
  return first == batch.end() ? 1 : first->tensor.shape[0];
}

Extents extents_at(const Port& port, const DimSizes& sizes) {
  Extents shape;
  for (const Dim& dim : port.type.dims()) {
    shape.push_back(dim.evaluate([&](const std::string& name) { return sizes.at(name); }));
  }
  return shape;
}

Batch random_batch(const Signature& signature, const DimSizes& sizes, uint64_t seed, bool positive) {
  const auto sequence = std::ranges::find_if(signature.inputs, [](const Port& port) { return port.type.rank() > 1; });
  const Draw draw{seed, positive, sequence == signature.inputs.end() ? 1 : extents_at(*sequence, sizes)[1]};
  Batch batch;
  for (const Port& port : signature.inputs)
    batch.push_back({port.name, random_tensor(port, extents_at(port, sizes), draw)});
  return batch;
}

DimSizes sizes_of(const Signature& signature, const Batch& batch) {
  DimSizes sizes;
  for (const Port& port : signature.inputs) {
    const Tensor* given = find_tensor(batch, port.name);
    if (given == nullptr || !port.type.shape || port.type.rank() != given->shape.rank()) continue;
    const Extents& shape = given->shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (const std::string* name = port.type.dim(axis).name()) sizes.emplace(*name, shape[axis]);
    }
  }
  return sizes;
}

Batch in_types_of(const Runner& runner, Batch inputs) {
  for (auto& [name, tensor] : inputs) {
    const auto port = std::ranges::find(runner.signature().inputs, name, &Port::name);
    if (port == runner.signature().inputs.end() || port->type.dtype == tensor.dtype) continue;
    if (is_floating(port->type.dtype) && is_floating(tensor.dtype)) tensor = Tensor::cast_of(tensor, port->type.dtype);
  }
  return inputs;
}

}  // namespace burnish
