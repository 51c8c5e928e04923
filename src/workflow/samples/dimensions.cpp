#include "workflow/samples/dimensions.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/machine.h"
#include "workflow/media/inputs.h"

namespace burnish {

Dim row_dim(const Signature& signature) {
  const auto first = std::ranges::find_if(signature.inputs, [](const Port& port) { return port.type.rank() > 0; });
  return first == signature.inputs.end() ? Dim(1) : first->type.dim(0);
}

bool counts_rows(const Signature& signature, const std::string& name) {
  const Dim dim = Dim::symbol(name);
  return dim == row_dim(signature) || std::ranges::all_of(signature.inputs, [&](const Port& port) {
           return std::ranges::count(port.type.dims() | std::views::drop(1), dim) == 0;
         });
}

int64_t typical_length(const Signature& signature, const std::filesystem::path& folder) {
  if (const std::optional<int64_t> length = usual_media_length(signature, folder)) return *length;
  constexpr int64_t kTypicalImageSide = 224;
  const bool takes_images = !signature.inputs.empty() && signature.inputs.front().type.rank() == 4;
  return takes_images ? kTypicalImageSide : kTypicalLength;
}

void check_sizes(const Signature& signature, const DimSizes& sizes) {
  const std::set<std::string> names = dim_names(signature);
  for (const auto& [name, size] : sizes) {
    if (names.empty()) fail("the model has no dimension '{}'; all of its sizes are fixed", name);
    if (!names.contains(name)) fail("the model has no dimension '{}'; its dimensions are: {}", name, join(names));
    if (size < 1) fail("{} must be at least 1, not {}", name, size);
    const auto limit = signature.dim_limits.find(name);
    if (limit != signature.dim_limits.end() && size > limit->second.max) {
      fail("{}={} is past {} (at most {})", name, size, limit->second.meaning, limit->second.max);
    }
  }
}

void check_memory(const Signature& signature, const DimSizes& sizes) {
  constexpr int64_t kBytesPerElement = 32;  // Making a batch takes several copies of it.
  int64_t bytes = 0;
  for (const Port& port : signature.inputs) {
    bytes = checked_add(bytes, checked_multiply(extents_at(port, sizes).count(), kBytesPerElement));
  }
  if (bytes > available_memory()) fail("the workload's inputs would not fit in memory");
}

}  // namespace burnish
