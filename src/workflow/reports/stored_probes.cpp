#include "workflow/reports/stored_probes.h"

#include <algorithm>

#include "base/error.h"
#include "formats/npz.h"
#include "ir/caches.h"

namespace burnish {
namespace {

// One image is larger than all the probes of a text model.
constexpr int64_t kMostBytesOfFirst = 16 << 20;
constexpr int64_t kMostBytes = 256 << 10;
// The logits of a single token can be that large, and both a prompt and a cached step should be stored.
constexpr int64_t kMostBytesOfDecoder = 4 << 20;

int64_t size_bytes(const AnsweredProbe& probe) {
  int64_t bytes = 0;
  for (const auto* side : {&probe.inputs, &probe.outputs}) {
    for (const NamedTensor& array : *side) bytes += array.tensor.size_bytes();
  }
  return bytes;
}

}  // namespace

bool has_room(std::span<const AnsweredProbe> kept, const AnsweredProbe& next) {
  int64_t bytes = size_bytes(next);
  for (const AnsweredProbe& probe : kept) bytes += size_bytes(probe);
  const bool caches = std::ranges::any_of(next.inputs, [](auto& input) { return input.name.starts_with(kPastPrefix); });
  return bytes <= (kept.empty() ? kMostBytesOfFirst : caches ? kMostBytesOfDecoder : kMostBytes);
}

void write_probes(std::span<const AnsweredProbe> probes, const std::filesystem::path& path) {
  std::vector<NamedTensor> arrays;
  for (size_t index = 0; index < probes.size(); ++index) {
    for (const auto& [name, tensor] : probes[index].inputs)
      arrays.push_back({text("{}.input.{}", index, name), tensor});
    for (const auto& [name, tensor] : probes[index].outputs)
      arrays.push_back({text("{}.output.{}", index, name), tensor});
  }
  write_npz(arrays, path);
}

std::vector<AnsweredProbe> read_probes(const std::filesystem::path& path) {
  std::vector<AnsweredProbe> probes;
  for (auto& [name, tensor] : read_npz(path)) {
    if (probes.empty() || name.starts_with(text("{}.", probes.size()))) probes.emplace_back();
    const std::string input = text("{}.input.", probes.size() - 1);
    const std::string output = text("{}.output.", probes.size() - 1);
    if (name.starts_with(input)) {
      probes.back().inputs.push_back({name.substr(input.size()), std::move(tensor)});
    } else if (name.starts_with(output)) {
      probes.back().outputs.push_back({name.substr(output.size()), std::move(tensor)});
    } else {
      fail("'{}' is damaged: the array '{}' is no part of a probe", path, name);
    }
  }
  return probes;
}

}  // namespace burnish
