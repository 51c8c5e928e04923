#pragma once

// What a run is to do, in no config's spelling.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flows/field.h"

namespace burnish::flows {

/// A function of the user's. With no script, it is one that was passed from Python.
struct Hook {
  std::filesystem::path script;
  /// Where the script's own imports are found.
  std::filesystem::path script_dir;
  std::string function;
  /// Passed by keyword.
  Field arguments;

  bool empty() const { return function.empty(); }
};

struct InputModel {
  enum class Kind : uint8_t {
    kModel,      ///< Any MODEL of Burnish's commands.
    kComposite,  ///< ONNX files.
    kPyTorch,    ///< Only the user's PyTorch can load it.
  };

  Kind kind = Kind::kModel;
  std::string path;
  std::string revision;
  std::string task;
  std::string adapter;
  /// The parts to take, or the names of a composite's `files`. Empty means all.
  std::vector<std::string> components;
  std::vector<std::string> files;
  /// A decoder comes as two models, without and with a cache.
  bool splits_decoder = false;
  /// With no task, a language model is built to generate, even where its folder is for sentence embeddings.
  bool prefers_generation = false;
  /// It is the part that Olive's Stable Diffusion script would have loaded, with that one's inputs and outputs.
  bool as_in_script = false;
  /// Names, shapes and types for the inputs and outputs.
  Field io_config;
  Field inference_settings;
  /// For kPyTorch.
  Hook loader;
  Hook dummy_inputs;
  Hook io_config_function;
  Field export_options;
  /// As the footprints give it.
  Field description;
};

struct DataConfig {
  enum class Kind : uint8_t {
    kDummy,
    kRaw,
    kTable,       ///< Rows of text from local files or from `datasets`.
    kComponents,  ///< A script registers what loads or prepares it.
    kFunction,    ///< A function returns its batches.
    kMadeUp,      ///< It only asks for inputs that suit the model.
  };

  Kind kind = Kind::kDummy;
  /// For messages.
  std::string name;
  /// The parameters of each stage, with the name of its function as "type".
  Field load;
  Field pre_process;
  Field loader;
  Hook hook;
  Hook post_process;
  std::string data_dir;
  int64_t batch_size = 1;
};

/// A place among the workflow's `data`.
using DataIndex = std::optional<size_t>;

/// An option that a search chooses. Its first value is the usual one.
struct Choice {
  std::string option;
  std::vector<Field> values;
};

struct Step {
  /// Its key among the passes.
  std::string name;
  /// That of its StepKind.
  std::string type;
  /// The old or the present name of that, whichever the config has.
  std::string spelled_type;
  Field options = Field::object();
  DataIndex data;
  std::vector<Choice> choices;
};

struct Flow {
  std::string name;
  /// Each place has one step, or several that a search chooses among.
  std::vector<std::vector<Step>> places;
};

struct Goal {
  enum class Kind : uint8_t {
    kThreshold,
    kMaxDegradation,
    kMinImprovement,
    kPercentMaxDegradation,
    kPercentMinImprovement
  };

  Kind kind = Kind::kThreshold;
  double value = 0;
};

/// One number of a metric.
struct Figure {
  std::string name;
  /// Above zero it is an objective, and 1 comes first.
  int64_t priority = -1;
  bool higher_is_better = false;
  std::optional<Goal> goal;
  Field settings;
};

struct Metric {
  enum class Kind : uint8_t { kLatency, kThroughput, kAccuracy, kSize, kCustom };

  Kind kind = Kind::kLatency;
  std::string name;
  std::vector<Figure> figures;
  DataIndex data;
  /// Scores are averaged as Hugging Face's `evaluate` does, and else as torchmetrics does.
  bool as_in_evaluate = false;
  /// A custom one has a function of the model, or one of its predictions.
  Hook of_model;
  Hook of_predictions;
  std::filesystem::path data_dir;
  int64_t batch_size = 1;
  Field inference_settings;

  bool is_timed() const { return kind == Kind::kLatency || kind == Kind::kThroughput; }
  std::string key_of(const Figure& figure) const { return name + '-' + figure.name; }
};

struct Search {
  enum class Sampler : uint8_t { kSequential, kRandom, kTpe };

  Sampler sampler = Sampler::kSequential;
  bool pass_by_pass = false;
  /// For each flow, or pass by pass for each step. Zero is no limit.
  int64_t most_trials = 0;
  std::optional<double> most_seconds;
  bool stops_at_goals = false;
  /// Else it only chooses among the steps of each place.
  bool searches_options = true;
  int64_t seed = 1;
  /// Optuna's `multivariate` and `group`.
  Field tpe_options;
  /// How many candidates a package gets. Zero is the whole Pareto front.
  int64_t most_results = 0;
};

struct Accelerator {
  /// "cpu", "gpu" or "npu".
  std::string device = "cpu";
  std::string provider = "CPUExecutionProvider";
  /// In bytes, or zero.
  int64_t memory = 0;

  /// Such as "gpu-dml".
  std::string label() const;
};

/// Of each model that is run.
struct Limits {
  int threads = 0;
  double timeout_seconds = 600;
  int64_t max_memory = 0;
};

/// The Python environment whose ONNX Runtime is used. With no folder it is Burnish's own.
struct System {
  std::filesystem::path python_folder;
  std::map<std::string, std::string> variables;
};

struct OutputSettings {
  /// Olive's releases have named and placed their files in these ways.
  enum class Era : uint8_t { kUpTo06, k07, kLater };

  Era era = Era::kLater;
  std::filesystem::path folder = ".";
  /// The model's file, where the config names one.
  std::filesystem::path model_name;
  /// Begins the names of the files, up to 0.6.
  std::string prefix;
  bool has_artifacts = true;
  /// Those of the zip files to write.
  std::vector<std::string> packages;
};

struct Workflow {
  InputModel model;
  std::vector<DataConfig> data;
  std::vector<Flow> flows;
  std::vector<Metric> metrics;
  bool evaluates_input = true;
  std::optional<Search> search;
  std::vector<Accelerator> accelerators;
  System system;
  OutputSettings output;
  std::filesystem::path cache_folder;
  /// What earlier runs made, or only what they measured, is not used.
  bool fresh = false;
  bool fresh_measurements = false;

  /// What will not be done as the config says.
  std::vector<std::string> warnings;
  /// What keeps it from running at all.
  std::vector<std::string> obstacles;
};

}  // namespace burnish::flows
