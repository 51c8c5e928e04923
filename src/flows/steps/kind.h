#pragma once

// What each kind of step takes and does. A file of this folder defines a family of them, and catalog.cpp lists those.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flows/drafts/draft.h"
#include "flows/examples.h"
#include "flows/venue.h"

namespace burnish::flows {

struct Option {
  enum class Type : uint8_t { kFlag, kInteger, kNumber, kText, kTexts, kIntegers, kPath, kAny };

  std::string_view name;
  Type type = Type::kAny;
  /// Those that it may have, with a space between them. Empty allows any.
  std::string_view values;
  /// What a search tries where it is not set, as a JSON list with the best first.
  std::string_view searched;
  std::string_view old_name;
  bool required = false;
  /// Of one that is not honoured: why, and as JSON the value that asks for nothing.
  std::string_view excuse;
  std::string_view harmless;
};

inline Option not_honoured(std::string_view name, std::string_view harmless, std::string_view excuse) {
  return {.name = name, .excuse = excuse, .harmless = harmless};
}

/// What a step has at hand.
struct StepWork {
  const Workplace& place;
  const Field& options;
  const Stage& input;
  /// Null where it has none.
  const DataSet* data;
  /// Where its files go.
  std::filesystem::path folder;
  std::vector<std::string> warnings;

  const Target& target() const { return place.venue.target(); }
  template <class... Args>
  void warn(std::string_view pattern, const Args&... arguments) {
    warnings.push_back(text(pattern, arguments...));
  }
};

struct StepKind {
  enum class Gives : uint8_t {
    kAttributes,  ///< The files stay as they are.
    kSameFormat,
    kOnnx,
    kLastFormat,  ///< No step can follow.
  };

  std::string_view name;
  /// With a space between them.
  std::string_view old_names;
  /// Else it takes a checkpoint too.
  bool needs_onnx = true;
  Gives gives = Gives::kOnnx;
  bool takes_data = false;
  /// Its result depends on this machine's speed.
  bool is_timed = false;
  /// The Python package that it needs, and the extra that brings that.
  std::string_view package;
  std::string_view extra;
  std::vector<Option> options;
  /// Fails on a mistake that the options' types do not show.
  void (*vet)(const Field& options) = nullptr;
  /// Corrects what the accelerator cannot run, and takes out what the other options make moot.
  void (*settle)(Field& options, const Accelerator& accelerator, std::vector<std::string>& warnings) = nullptr;
  void (*apply)(StepWork& work, Draft& draft) = nullptr;
};

/// With the options that say where an ONNX file's weights go.
std::vector<Option> with_file_options(std::vector<Option> options);

std::span<const StepKind> step_kinds();
/// By its present name.
const StepKind& step_kind(std::string_view name);

constexpr std::string_view kConversion = "OnnxConversion";
constexpr std::string_view kOptimization = "BurnishOptimize";

std::vector<StepKind> block_quantizers();
std::vector<StepKind> compilations();
std::vector<StepKind> conversions();
std::vector<StepKind> edits();
std::vector<StepKind> fusions();
std::vector<StepKind> int8_quantizers();
std::vector<StepKind> mixed_precisions();
std::vector<StepKind> model_builders();
std::vector<StepKind> optimizations();
std::vector<StepKind> splits();
std::vector<StepKind> surgeries();
std::vector<StepKind> tunings();

}  // namespace burnish::flows
