#pragma once

// Calls of a model with their right answers, in files that Python reads and writes too.

#include <filesystem>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "flows/workflow.h"
#include "workflow/calls/batch.h"

namespace burnish::flows {

struct Example {
  /// Those that came with no name are "#0", "#1" and so on.
  Batch inputs;
  Tensor label;
};

/// An .npz file whose arrays are named "N/label" and "N/input/NAME".
void write_examples(std::span<const Example> examples, const std::filesystem::path& file);
std::vector<Example> read_examples(const std::filesystem::path& file);

/// Fills a folder with such files, 0.npz and on, of a size that is fit to be read whole.
class ExampleWriter {
 public:
  explicit ExampleWriter(std::filesystem::path folder);

  void add(Example example);
  void finish();

 private:
  std::filesystem::path folder_;
  std::vector<Example> pending_;
  int64_t bytes_ = 0;
  int64_t files_ = 0;
};

void for_each_example(const std::filesystem::path& folder, FunctionRef<void(const Example&)> visit);

/// In a DataSet's folder, where its first example is not the one to time.
constexpr const char* kTimedFile = "timed.npz";

struct DataSet {
  /// Empty for one that has no examples of its own.
  std::filesystem::path folder;
  std::string name;
  std::string fingerprint;
  /// Its values were made up, so they tell nothing of a model's ranges or loss.
  bool is_dummy = false;
  Hook post_process;
};

Example example_to_time(const DataSet& data);
/// Examples from all over it, with about that many rows between them.
std::vector<Example> spread_examples(const DataSet& data, int64_t rows);

}  // namespace burnish::flows
