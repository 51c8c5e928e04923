#include "models/weights.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/error.h"
#include "base/folder.h"
#include "formats/safetensors.h"

namespace burnish::models {
namespace {

// In the order of preference. Releases of diffusers differ in where they put the variant in an index's name.
constexpr std::string_view kEndings[] = {"safetensors", "safetensors.index.json", "fp16.safetensors",
                                         "safetensors.index.fp16.json", "safetensors.fp16.index.json"};

constexpr const char* kUnreadFiles[] = {
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "pytorch_model.fp16.bin",
    "tf_model.h5",
    "flax_model.msgpack",
    "diffusion_pytorch_model.bin",
    "diffusion_pytorch_model.bin.index.json",
    "diffusion_pytorch_model.fp16.bin",
    "diffusion_flax_model.msgpack",
};

NamedConstants read_folder(const std::filesystem::path& folder, std::string_view stem) {
  if (const std::filesystem::path file = find_weights(folder, stem); !file.empty()) {
    return file.extension() == ".json" ? read_sharded_safetensors(file) : read_safetensors(file);
  }
  for (const char* other : kUnreadFiles) {
    if (is_file(folder / other)) {
      fail("'{}' has its weights only as {}, which Burnish does not read; save them again as safetensors", folder,
           other);
    }
  }
  fail("'{}' has no weights: expected {}.safetensors or {}.safetensors.index.json", folder, stem, stem);
}

std::string plain_name(std::string name, std::string_view base_prefix) {
  if (name.starts_with(text("{}.", base_prefix))) name.erase(0, base_prefix.size() + 1);
  if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

bool same_elements(const Constant& a, const Constant& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  // A few rows at a time, since a table of words can take gigabytes.
  constexpr int64_t kRows = 64;
  const Tensor left = Tensor::allocate(a.dtype(), {kRows, a.columns()});
  const Tensor right = Tensor::allocate(a.dtype(), {kRows, a.columns()});
  bool same = true;
  for (int64_t row = 0; same && row < a.rows() && a.columns() > 0; row += kRows) {
    const Constant::Window window{row, std::min(kRows, a.rows() - row), 0, a.columns()};
    a.read(window, left.bytes(), window.columns);
    b.read(window, right.bytes(), window.columns);
    same = std::memcmp(left.data, right.data, byte_size(a.dtype(), window.rows * window.columns)) == 0;
  }
  a.release();
  b.release();
  return same;
}

}  // namespace

std::filesystem::path find_weights(const std::filesystem::path& folder, std::string_view stem) {
  for (const std::string_view ending : kEndings) {
    if (std::filesystem::path file = folder / text("{}.{}", stem, ending); is_file(file)) return file;
  }
  return {};
}

Weights::Weights(std::filesystem::path folder, std::string_view base_prefix, std::string_view stem)
    : folder_(std::move(folder)) {
  for (const auto& [name, stored] : read_folder(folder_, stem)) {
    const ConstantPtr constant = is_floating(stored->dtype()) ? Constant::cast(stored, DType::kFloat32) : stored;
    const auto [place, added] = entries_.try_emplace(plain_name(name, base_prefix), Entry{{name, constant}});
    if (!added) fail("'{}' has one tensor twice, as '{}' and '{}'", folder_, place->second.weight.stored_name, name);
  }
}

void Weights::qualify_names(std::string_view subfolder) {
  for (auto& [name, entry] : entries_) entry.weight.stored_name.insert(0, text("{}/", subfolder));
}

Weight Weights::take(const std::string& name, const Extents& shape) {
  const auto found = entries_.find(aliases_.contains(name) ? aliases_[name] : name);
  if (found == entries_.end()) fail("'{}' lacks the tensor '{}'", folder_, name);
  const auto& [stored_name, constant] = found->second.weight;
  if (constant->shape() != shape) {
    fail("'{}': the tensor '{}' has the shape {}, but config.json implies {}", folder_, stored_name, constant->shape(),
         shape);
  }
  if (constant->dtype() != DType::kFloat32) {
    fail("'{}': the tensor '{}' holds {}, and quantized checkpoints are not supported", folder_, stored_name,
         constant->dtype());
  }
  found->second.accounted_for = true;
  return found->second.weight;
}

void Weights::tie(const std::string& copy, const std::string& original) {
  if (!entries_.contains(original)) {
    aliases_[original] = copy;
    return;
  }
  if (const auto stored = entries_.find(copy); stored != entries_.end()) {
    if (!same_elements(*stored->second.weight.constant, *entries_[original].weight.constant)) return;
    entries_.erase(stored);
  }
  aliases_[copy] = original;
}

void Weights::dismiss(const std::string& name) {
  const std::string module = name + '.';
  for (auto& [known, entry] : entries_) entry.accounted_for |= known == name || known.starts_with(module);
}

void Weights::check_all_accounted_for() const {
  constexpr size_t kShown = 3;
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (!entry.accounted_for) names.push_back(text("'{}'", entry.weight.stored_name));
  }
  if (names.empty()) return;
  fail("'{}' has tensors that the model in its config.json does not use: {}{}", folder_,
       join(names | std::views::take(kShown)),
       names.size() > kShown ? text(" and {} more", names.size() - kShown) : "");
}

}  // namespace burnish::models
