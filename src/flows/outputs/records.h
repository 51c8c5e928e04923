#pragma once

// What Olive's scripts read, in the form of each era.

#include <span>
#include <string>

#include "flows/search/explore.h"

namespace burnish::flows {

/// The values of its config.json, and its task.
Field model_attributes_of(const Stage& stage);

class Records {
 public:
  /// Both must outlive this.
  Records(const Workflow& workflow, const Stage& input) : workflow_(workflow), input_(input) {}

  Field model_config(const Stage& stage) const;
  Field metrics(const Measurements& measured) const;

  /// Every model that was made, by its id. `in_lower_case` spells the passes as the newest releases do.
  Field footprints(const Exploration& found, bool in_lower_case) const;
  /// Only the last models of some attempts, where they are in the output if they are there.
  Field footprints_of(const Exploration& found, std::span<const size_t> attempts, bool in_lower_case) const;
  std::string run_history(const Exploration& found) const;
  /// The options of each of its steps, by the id of that step's model.
  Field configurations(const Exploration& found, const Attempt& attempt) const;

 private:
  std::vector<std::string> ids_of(const Exploration& found, const Attempt& attempt) const;
  Field node(const Attempt& attempt, const std::vector<std::string>& ids, size_t index, bool in_lower_case) const;

  const Workflow& workflow_;
  const Stage& input_;
};

}  // namespace burnish::flows
