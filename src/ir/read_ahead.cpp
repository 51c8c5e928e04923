#include "ir/read_ahead.h"

#include <algorithm>

#include "base/mapped_file.h"
#include "ir/computed_work.h"

namespace burnish {
namespace {

bool is_large(const ConstantPtr& weight) { return weight->size_bytes() >= 16 << 20; }

// By touching it, as the system cuts a mere hint short. Its pages are let go again, and so cost this process no memory.
void read_mapped(const MappedFile& file, std::span<const std::byte> bytes, const std::stop_token& stop) {
  constexpr size_t kPieceBytes = 8 << 20;
  constexpr size_t kPageBytes = 4096;
  while (!bytes.empty() && !stop.stop_requested()) {
    const auto piece = bytes.first(std::min(kPieceBytes, bytes.size()));
    const volatile std::byte* const data = piece.data();
    for (size_t at = 0; at < piece.size(); at += kPageBytes) [[maybe_unused]]
      const std::byte touched = data[at];
    file.release(piece);
    bytes = bytes.subspan(piece.size());
  }
}

void read_files_of(const ConstantPtr& constant, const std::stop_token& stop) {
  if (!constant || stop.stop_requested()) return;
  std::visit(
      [&]<class Recipe>(const Recipe& recipe) {
        if constexpr (std::is_same_v<Recipe, recipe::Stored>) {
          if (!recipe.file) return;
          read_mapped(*recipe.file, {recipe.tensor.bytes(), static_cast<size_t>(recipe.tensor.size_bytes())}, stop);
        } else if constexpr (std::is_same_v<Recipe, recipe::Concatenated>) {
          for (const ConstantPtr& source : recipe.sources) read_files_of(source, stop);
        } else if constexpr (std::is_same_v<Recipe, recipe::Computed>) {
          for (const ConstantPtr& source : recipe.work->sources) read_files_of(source, stop);
        } else if constexpr (requires { recipe.source; }) {
          read_files_of(recipe.source, stop);
        }
      },
      constant->recipe());
}

}  // namespace

std::jthread read_ahead(std::span<const ConstantPtr> weights) {
  if (weights.size() < 2 || !is_large(weights.front())) return {};
  return std::jthread([following = weights.subspan(1)](const std::stop_token& stop) {
    for (const ConstantPtr& weight : following) {
      read_files_of(weight, stop);
      if (is_large(weight)) break;
    }
  });
}

}  // namespace burnish
