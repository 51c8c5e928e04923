#pragma once

// The flags that `export` has beyond BuildOptions, most of which are Optimum's.
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

constexpr std::string_view kOptimumLayout = "optimum";
constexpr std::string_view kTransformersJsLayout = "transformers.js";

struct ExportFlags {
  std::string layout = std::string(kOptimumLayout);
  bool legacy = false;
  bool monolith = false;
  bool no_post_process = false;
  /// Zero is Burnish's own.
  int64_t opset = 0;
  std::string dtype = "fp32";
  /// "O1" to "O4", or empty.
  std::string optimize;
  std::string device = "cpu";
  std::optional<double> atol;
  std::filesystem::path cache_dir;
  std::optional<int64_t> pad_token_id;
  std::string library;
  bool no_dynamic_axes = false;
  /// By the flag's name, such as "batch_size".
  std::map<std::string, int64_t> example_sizes;
  /// The new names of outputs, by their old ones.
  std::map<std::string, std::string> renamed_outputs;
  /// Why flags that were given change nothing.
  std::vector<std::string> notes;

  bool for_transformers_js() const { return layout == kTransformersJsLayout; }
  bool fuses() const { return optimize >= "O2"; }
};

/// Fails where the flags contradict each other. Returns their notes, and those on levels and devices.
std::vector<std::string> review_flags(const ExportFlags& flags);

/// Fails on a flag that only a checkpoint can follow.
void refuse_flags_of_checkpoints(const ExportFlags& flags);

}  // namespace burnish
