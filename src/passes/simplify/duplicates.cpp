#include "passes/simplify/duplicates.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/hash.h"

namespace burnish::simplifying {
namespace {

// How many windows are sampled at each level but the last, which reads everything.
constexpr std::array<int64_t, 3> kWindowCounts = {1, 4, 64};
constexpr int kWholeLevel = kWindowCounts.size();
constexpr int64_t kWindowBytes = 256;
constexpr int64_t kPieceBytes = 2 << 20;

/// Whether a part can be read without computing the whole. An engine file's panels are left alone.
bool reads_in_parts(const Constant& constant) {
  return std::visit(
      []<class Recipe>(const Recipe& recipe) {
        if constexpr (std::is_same_v<Recipe, recipe::Cast> || std::is_same_v<Recipe, recipe::Transposed>) {
          return reads_in_parts(*recipe.source);
        } else if constexpr (std::is_same_v<Recipe, recipe::Concatenated>) {
          return std::ranges::all_of(recipe.sources, [](const ConstantPtr& source) { return reads_in_parts(*source); });
        } else {
          return std::is_same_v<Recipe, recipe::Stored>;
        }
      },
      constant.recipe());
}

/// Up to `size` bytes from `offset`, both of which are whole elements. `buffer` may hold them.
std::span<const std::byte> bytes_at(const Constant& constant, int64_t offset, int64_t size,
                                    std::vector<std::byte>& buffer) {
  size = std::min(size, constant.size_bytes() - offset);
  if (const auto* stored = std::get_if<recipe::Stored>(&constant.recipe())) {
    return {stored->tensor.bytes() + offset, static_cast<size_t>(size)};
  }
  buffer.resize(size);
  const int64_t width = byte_size(constant.dtype(), 1);
  const int64_t columns = constant.columns();
  for (int64_t done = 0; done < size / width;) {
    const int64_t index = offset / width + done;
    const int64_t left = size / width - done;
    const int64_t length = std::min(left, columns - index % columns);
    const int64_t rows = length == columns ? left / columns : 1;
    constant.read({index / columns, rows, index % columns, length}, buffer.data() + done * width, length);
    done += rows * length;
  }
  return buffer;
}

// Equal hashes are no proof.
bool equal_contents(const Constant& a, const Constant& b) {
  bool equal = true;
  int64_t offset = 0;
  int64_t released = 0;
  std::vector<std::byte> buffer;
  a.stream([&](const TensorView& piece) {
    equal = equal &&
            std::memcmp(piece.data, bytes_at(b, offset, piece.size_bytes(), buffer).data(), piece.size_bytes()) == 0;
    offset += piece.size_bytes();
    if (offset - released < 16 * kPieceBytes) return;
    b.release();
    released = offset;
  });
  b.release();
  return equal;
}

}  // namespace

std::vector<ConstantPtr> DuplicateFinder::find(const Graph& graph) {
  std::map<std::pair<DType, Integers>, Values> groups;
  for (size_t index = 0; index < graph.values.size(); ++index) {
    const ConstantPtr& constant = graph.values[index].constant;
    // The Builder has merged the small ones.
    if (!constant || constant->size_bytes() <= kWindowBytes || !reads_in_parts(*constant)) continue;
    const Extents& shape = constant->shape();
    groups[{constant->dtype(), Integers(shape.begin(), shape.end())}].push_back(static_cast<ValueId>(index));
  }
  std::vector<ConstantPtr> originals(graph.values.size());
  for (const auto& [kind, group] : groups) split(graph, group, 0, originals);
  return originals;
}

void DuplicateFinder::split(const Graph& graph, const Values& group, int level, std::vector<ConstantPtr>& originals) {
  if (group.size() < 2) return;
  if (level > kWholeLevel) {
    const ConstantPtr& first = graph[group[0]].constant;
    for (const ValueId other : std::span(group).subspan(1)) {
      if (equal_contents(*first, *graph[other].constant)) originals[index_of(other)] = first;
    }
    return;
  }
  std::map<uint64_t, Values> parts;
  for (const ValueId value : group) parts[fingerprint(graph[value].constant, level)].push_back(value);
  for (const auto& [hash, part] : parts) split(graph, part, level + 1, originals);
}

uint64_t DuplicateFinder::fingerprint(const ConstantPtr& constant, int level) {
  const auto [place, added] = fingerprints_.try_emplace({constant, level});
  if (!added) return place->second;
  if (level == kWholeLevel) {
    Hasher hasher;
    constant->stream(
        [&](const TensorView& piece) { hasher.add({piece.bytes(), static_cast<size_t>(piece.size_bytes())}); });
    return place->second = hasher.result();
  }
  // Spread evenly from the first window to the last.
  const int64_t last = (constant->size_bytes() - 1) / kWindowBytes;
  const int64_t gaps = std::min(kWindowCounts[level] - 1, last);
  std::vector<std::byte> buffer;
  for (int64_t i = 0; i <= gaps; ++i) {
    const int64_t window = i == 0 ? 0 : i == gaps ? last : last / gaps * i;
    place->second = hash_bytes(bytes_at(*constant, window * kWindowBytes, kWindowBytes, buffer), place->second);
  }
  constant->release();
  return place->second;
}

}  // namespace burnish::simplifying
