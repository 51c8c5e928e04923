#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "formats/shards.h"

namespace burnish::models {

struct Weight {
  std::string stored_name;
  ConstantPtr constant;
};

/// How the names of a folder's weight files begin.
constexpr std::string_view kTransformersStem = "model";
constexpr std::string_view kDiffusersStem = "diffusion_pytorch_model";
constexpr std::string_view kAdapterStem = "adapter_model";

/// The file or the index of shards that a folder's weights are read from, or empty. Safetensors come before PyTorch's
/// files, and the `fp16` variant serves where the plain one is absent.
std::filesystem::path find_weights(const std::filesystem::path& folder, std::string_view stem);

/// Those weights, under their stored names and in their stored types.
NamedConstants read_weights(const std::filesystem::path& folder, std::string_view stem);

/// A folder's tensors, and the account of which have been used. Their names here are free of what depends on who saved
/// them: the base model's prefix is dropped, and LayerNorm's gamma and beta are its weight and bias.
class Weights {
 public:
  /// `base_prefix` is a module's name, such as "bert".
  explicit Weights(std::filesystem::path folder, std::string_view base_prefix = "",
                   std::string_view stem = kTransformersStem);

  /// Puts a subfolder's name before the stored names, to tell them from those of a model's other files.
  void qualify_names(std::string_view subfolder);

  bool has(const std::string& name) const { return entries_.contains(name); }

  /// As float32, and the same constant every time. Fails when it is missing or has another shape.
  Weight take(const std::string& name, const Extents& shape);

  /// Makes two names mean one tensor, unless both are stored and differ. Either may be the one that was stored.
  void tie(const std::string& copy, const std::string& original);

  /// Accounts for a tensor, or for all that is left of a module.
  void dismiss(const std::string& name);

  /// Stores a tensor, in place of any that has its name.
  void put(const std::string& stored_name, const ConstantPtr& constant);

  /// Changes what `take` gives for one name, and not for those that are tied to it. The change must be accounted for
  /// like a tensor, as which it is called `origin`.
  using Change = std::function<ConstantPtr(const ConstantPtr& stored)>;
  void adapt(const std::string& stored_name, std::string origin, Change change);

  /// The name that a tensor has here.
  std::string plain_name(std::string stored_name) const;

  /// Fails when a tensor was neither taken nor dismissed.
  void check_all_accounted_for() const;

 private:
  struct Entry {
    Weight weight;
    bool accounted_for = false;
  };

  struct Adaptation {
    std::string origin;
    Change change;
    Weight result;
    bool accounted_for = false;
  };

  std::filesystem::path folder_;
  std::string base_prefix_;
  std::map<std::string, Adaptation> adaptations_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> aliases_;
};

}  // namespace burnish::models
