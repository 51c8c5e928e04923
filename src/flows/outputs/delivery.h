#pragma once

#include <span>
#include <string>
#include <vector>

#include "flows/outputs/records.h"
#include "workflow/output/output_folder.h"

namespace burnish::flows {

/// The output folder of a run, laid out as Olive's is in the era of its config.
class Delivery {
 public:
  /// Fails, before any work, where a file of someone else's is in the way or the input would be replaced. All three
  /// must outlive this.
  Delivery(const Workflow& workflow, const Stage& input, Progress& progress);

  /// Stages the models and the records, and gives the attempts their `delivered`. Where there is no model at all, the
  /// earlier ones stay.
  void stage(std::span<Exploration> explorations);
  /// With report.html among them.
  void publish(const std::string& page);
  std::vector<std::filesystem::path> files() const;

 private:
  std::string prefix_of(const Accelerator& accelerator) const;
  /// For a record that every accelerator has.
  std::filesystem::path name_of(const Accelerator& accelerator, std::string_view file) const;
  /// Where the model of a flow goes, with its own records.
  std::filesystem::path folder_of(const Accelerator& accelerator, const Flow& flow) const;
  void stage_json(const std::filesystem::path& name, const Field& document);
  void stage_model(const Accelerator& accelerator, Attempt& attempt);
  void stage_records(const Exploration& found, std::span<const size_t> results);

  const Workflow& workflow_;
  const OutputSettings& settings_;
  Progress& progress_;
  Records records_;
  OutputFolder output_;
};

}  // namespace burnish::flows
