#include "models/weights.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/error.h"
#include "base/folder.h"
#include "formats/pytorch.h"
#include "formats/safetensors.h"

namespace burnish::models {
namespace {

// In the order of preference. Releases of diffusers differ in where they put the variant in an index's name.
constexpr std::string_view kEndings[] = {"safetensors", "safetensors.index.json", "fp16.safetensors",
                                         "safetensors.index.fp16.json", "safetensors.fp16.index.json"};

constexpr std::string_view kPickleEndings[] = {"bin", "bin.index.json", "fp16.bin", "bin.index.fp16.json",
                                               "bin.fp16.index.json"};

constexpr const char* kUnreadFiles[] = {"tf_model.h5", "flax_model.msgpack", "diffusion_flax_model.msgpack"};

std::string_view pickle_stem(std::string_view stem) { return stem == kTransformersStem ? "pytorch_model" : stem; }

ConstantPtr widened(const ConstantPtr& stored) {
  return is_floating(stored->dtype()) ? Constant::cast(stored, DType::kFloat32) : stored;
}

const Constant* uncast(const Constant* constant) {
  const auto* cast = std::get_if<recipe::Cast>(&constant->recipe());
  return cast != nullptr ? cast->source.get() : constant;
}

bool same_elements(const Constant& a, const Constant& b) {
  if (uncast(&a) == uncast(&b)) return true;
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

std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  return text("'{}'{}", join(names | std::views::take(kShown), "', '"),
              names.size() > kShown ? text(" and {} more", names.size() - kShown) : "");
}

}  // namespace

std::filesystem::path find_weights(const std::filesystem::path& folder, std::string_view stem) {
  for (const std::string_view ending : kEndings) {
    if (std::filesystem::path file = folder / text("{}.{}", stem, ending); is_file(file)) return file;
  }
  for (const std::string_view ending : kPickleEndings) {
    if (std::filesystem::path file = folder / text("{}.{}", pickle_stem(stem), ending); is_file(file)) return file;
  }
  return {};
}

NamedConstants read_weights(const std::filesystem::path& folder, std::string_view stem) {
  if (const std::filesystem::path file = find_weights(folder, stem); !file.empty()) {
    const auto read = file.filename().native().contains("safetensors") ? read_safetensors : read_pytorch;
    return file.extension() == ".json" ? read_shards(file, read) : read(file);
  }
  for (const char* other : kUnreadFiles) {
    if (is_file(folder / other)) {
      fail("'{}' has its weights only as {}, which Burnish does not read; save them again as safetensors", folder,
           other);
    }
  }
  fail("'{}' has no weights: expected {}.safetensors, {}.bin or an index of shards", folder, stem, pickle_stem(stem));
}

Weights::Weights(std::filesystem::path folder, std::string_view base_prefix, std::string_view stem)
    : folder_(std::move(folder)), base_prefix_(base_prefix) {
  for (const auto& [name, stored] : read_weights(folder_, stem)) {
    const auto [place, added] = entries_.try_emplace(plain_name(name), Entry{{name, widened(stored)}});
    if (!added) fail("'{}' has one tensor twice, as '{}' and '{}'", folder_, place->second.weight.stored_name, name);
  }
}

std::string Weights::plain_name(std::string stored_name) const {
  std::string name = std::move(stored_name);
  if (name.starts_with(base_prefix_ + '.')) name.erase(0, base_prefix_.size() + 1);
  if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

void Weights::put(const std::string& stored_name, const ConstantPtr& constant) {
  entries_[plain_name(stored_name)] = {{stored_name, widened(constant)}};
}

void Weights::adapt(const std::string& stored_name, std::string origin, Change change) {
  adaptations_[plain_name(stored_name)] = {std::move(origin), std::move(change), {stored_name}};
}

void Weights::qualify_names(std::string_view subfolder) {
  for (auto& [name, entry] : entries_) entry.weight.stored_name.insert(0, text("{}/", subfolder));
}

Weight Weights::take(const std::string& name, const Extents& shape) {
  const auto found = entries_.find(aliases_.contains(name) ? aliases_[name] : name);
  if (found == entries_.end()) fail("'{}' lacks the tensor '{}'", folder_, name);
  Weight weight = found->second.weight;
  if (weight.constant->dtype() != DType::kFloat32) {
    fail("'{}': the tensor '{}' holds {}, and quantized checkpoints are not supported", folder_, weight.stored_name,
         weight.constant->dtype());
  }
  if (const auto adapted = adaptations_.find(name); adapted != adaptations_.end()) {
    Adaptation& adaptation = adapted->second;
    if (!adaptation.result.constant) adaptation.result.constant = widened(adaptation.change(weight.constant));
    adaptation.accounted_for = true;
    weight = adaptation.result;
  }
  if (weight.constant->shape() != shape) {
    fail("'{}': the tensor '{}' has the shape {}, but config.json implies {}", folder_, weight.stored_name,
         weight.constant->shape(), shape);
  }
  found->second.accounted_for = true;
  return weight;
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
  const auto is_within = [&](const std::string& known) { return known == name || known.starts_with(module); };
  for (auto& [known, entry] : entries_) entry.accounted_for |= is_within(known);
  for (auto& [known, adaptation] : adaptations_) adaptation.accounted_for |= is_within(known);
}

void Weights::check_all_accounted_for() const {
  std::vector<std::string> names;
  for (const auto& [name, adaptation] : adaptations_) {
    if (!adaptation.accounted_for) names.push_back(adaptation.origin);
  }
  if (!names.empty()) fail("the adapter has tensors that match nothing in '{}': {}", folder_, first_few(names));
  for (const auto& [name, entry] : entries_) {
    if (!entry.accounted_for) names.push_back(entry.weight.stored_name);
  }
  if (names.empty()) return;
  fail("'{}' has tensors that the model in its config.json does not use: {}", folder_, first_few(names));
}

}  // namespace burnish::models
