#pragma once

// What each task adds to an encoder.
#include <optional>
#include <string>
#include <vector>

#include "models/family.h"
#include "models/task.h"

namespace burnish::models {

/// `wanted`, or else the task that the checkpoint was saved for. Fails when the checkpoint has no head for it.
Task choose_task(std::optional<Task> wanted, const Family& family, const Config& config, const Weights& weights);

/// Must come before any tensor is taken.
void tie_mask_head(const Family& family, const Config& config, Weights& weights);

/// Adds the task's outputs, under Optimum's names.
void add_head(Task task, const Family& family, const EncoderConfig& encoder, const Module& model, ValueId hidden,
              ValueId mask);

/// Accounts for the tensors that `task` has no use for.
void dismiss_other_heads(Task task, const Family& family, Weights& weights);

int64_t label_count(const Config& config);

}  // namespace burnish::models
