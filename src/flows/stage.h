#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "flows/field.h"

namespace burnish::flows {

enum class Format : uint8_t {
  kCheckpoint,  ///< The input model, which is built each time that it is needed.
  kUnfinished,  ///< A checkpoint's graph with some layers rounded, kept as an engine file until it is converted.
  kOnnx,
  kEngine,
  kOpenVino,
};

struct Component {
  std::string name;
  std::filesystem::path file;
  /// Calls that are known to suit it, and one to time it on. Either may be empty.
  std::filesystem::path probes;
  std::filesystem::path workload;
};

/// A model between two steps, as files.
struct Stage {
  Format format = Format::kOnnx;
  /// Of the input model: the MODEL that it is loaded from, and any adapter's folder. A composite has none.
  std::filesystem::path source;
  std::filesystem::path adapter;
  std::vector<Component> components;
  /// Each component goes on from those before it.
  bool is_chain = false;
  /// Has the config and tokenizer, if there are any. All `files` of a step's result are in it.
  std::filesystem::path folder;
  std::vector<std::filesystem::path> files;
  /// Of the files.
  std::string contents;
  /// As a Model has it.
  std::map<std::string, std::string> metadata;
  /// What later steps are told, under the keys below.
  Field attributes = Field::object();

  std::string fingerprint() const;
  /// Those that are neither a model's nor its weights.
  std::vector<std::filesystem::path> side_files() const;
  std::vector<std::filesystem::path> model_files() const;
  int64_t model_bytes() const;
  /// Its one file, or the folder of its several.
  std::filesystem::path model_path() const;
  std::string runtime() const;
};

namespace attribute {

/// How the input model is built: its "task", "components", "splits_decoder", "as_in_script" and "io_config".
constexpr std::string_view kBuild = "build";
constexpr std::string_view kInferenceSettings = "inference_settings";
/// The inputs' present names, by those that they first had.
constexpr std::string_view kInputNames = "input_names";
/// By module, the format that its weights are to get.
constexpr std::string_view kWeightFormats = "weight_formats";
/// By module, the number of its part.
constexpr std::string_view kSplits = "split_assignments";
/// As `--precision` spells it.
constexpr std::string_view kPrecision = "precision";
/// What Olive's records say of it, where its config is not at hand.
constexpr std::string_view kModelAttributes = "model_attributes";
/// The names in the folder of the `side_files`.
constexpr std::string_view kSideFiles = "side_files";

}  // namespace attribute

using PathMove = FunctionRef<std::filesystem::path(const std::filesystem::path&)>;

/// Passes each of its paths that is not empty through `move`.
void move_paths(Stage& stage, PathMove move);

}  // namespace burnish::flows
