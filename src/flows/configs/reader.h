#pragma once

// Olive's configs of every era, translated into a Workflow. Each file of this folder reads one part of them.

#include <map>
#include <string>

#include "flows/configs/section.h"
#include "flows/workflow.h"

namespace burnish::flows {

/// What the command line puts in place of the config's own.
struct Overrides {
  std::string model;
  std::filesystem::path output;
  std::string data_root;
};

/// Fails on the first mistake, with its path in the config. It looks at no other file.
Workflow read_workflow(const Field& config, const Overrides& overrides = {});

/// What the readers of the parts share.
struct Reading {
  Workflow workflow;
  std::string data_root;
  /// Those that the config names, which are read when they are first used.
  std::map<std::string, Field> named_data;
  std::map<std::string, size_t> data_indices;

  std::vector<std::string>& warnings() { return workflow.warnings; }
};

/// The name of the data that an old config gives in its model's `hf_config`.
constexpr const char* kDataOfModel = "__input_model_data_config__";

void read_input_model(const Field& config, const std::string& other_path, Reading& reading);
/// Tells the input model what the passes need it to be built as.
void suit_model_to_passes(Workflow& workflow);

void read_systems(const Field& systems, const Field& host, const Field& target, const Field& providers,
                  Reading& reading);
/// The provider's own spelling of its name.
std::string provider_named(const Field& name);

void note_data_configs(const Field& configs, Reading& reading);
/// A pass's or a metric's `data_config`, or the older keys that it has in place of one.
DataIndex read_data_reference(Section& section, const Hook& script, Reading& reading);
/// Takes `user_script` and `script_dir`. The result has no function.
Hook read_script(Section& section, const Hook& outer = {});
/// With no function, an empty one.
Hook hook_in(Hook script, const Field& function, const Field& arguments = {});

void read_passes(const Field& passes, const Field& pass_flows, const Field& builds, Reading& reading);
/// Why a pass of Olive's is not run; empty for a name that Olive does not have.
std::string why_refused(std::string_view type);
std::vector<std::string> refused_types();

void read_evaluator(const Field& evaluators, const Field& chosen, Reading& reading);
void read_search(const Field& strategy, Reading& reading);

}  // namespace burnish::flows
