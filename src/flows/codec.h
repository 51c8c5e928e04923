#pragma once

#include "base/codec.h"
#include "flows/examples.h"
#include "flows/stage.h"
#include "flows/workflow.h"

namespace burnish::flows {

inline void transfer_fields(Codec& codec, Field& field) {
  std::string json = field.dump();
  std::string path = field.path();
  codec(json, path);
  if (codec.reading()) field = Field::parse(json).at(path);
}

BURNISH_FIELDS(Component, name, file, probes, workload)
BURNISH_FIELDS(Stage, format, source, adapter, components, is_chain, folder, files, contents, metadata, attributes)
BURNISH_FIELDS(Hook, script, script_dir, function, arguments)
BURNISH_FIELDS(Choice, option, values)
BURNISH_FIELDS(Step, name, type, spelled_type, options, data, choices)
BURNISH_FIELDS(Goal, kind, value)
BURNISH_FIELDS(Figure, name, priority, higher_is_better, goal, settings)
BURNISH_FIELDS(Metric, kind, name, figures, data, as_in_evaluate, of_model, of_predictions, data_dir, batch_size,
               inference_settings)
BURNISH_FIELDS(Accelerator, device, provider, memory)
BURNISH_FIELDS(Limits, threads, timeout_seconds, max_memory)
BURNISH_FIELDS(DataSet, folder, name, fingerprint, is_dummy, post_process)

}  // namespace burnish::flows
