#pragma once

// A model in memory, as a step finds it and leaves it.

#include <functional>
#include <memory>

#include "base/temporary_folder.h"
#include "flows/stage.h"
#include "models/checkpoint.h"
#include "passes/edit/ports.h"
#include "workflow/job/subject.h"

namespace burnish::flows {

struct Piece {
  std::string name;
  Graph graph;
  /// The one that it was read from. A checkpoint has none.
  std::filesystem::path file;
  /// Calls that suit the graph. With none, they are made up when they are needed.
  std::vector<Batch> probes;
  Batch workload;

  // A step says by these how its result is to be compared with what it found.

  /// The pieces whose work it does, where that is not just the one of its own name.
  std::vector<std::string> stands_for;
  Renames inputs;
  /// An output that is gone has an empty name.
  Renames outputs;
  /// An output that gave way to the operands of the node that made it, by their names.
  std::map<std::string, std::pair<Node, std::vector<std::string>>> opened_outputs;
  /// Those that the step added, from a call of the model that it found.
  std::function<Batch(const Batch&)> added_inputs;

  void rename_inputs(const Renames& names);
  void rename_outputs(const Renames& names);
  /// A call of the model that the step found, under this one's names.
  Batch translated(Batch call) const;
};

struct Draft {
  Format format = Format::kOnnx;
  std::vector<Piece> pieces;
  bool is_chain = false;
  std::filesystem::path folder;
  std::vector<SideFile> side_files;
  std::map<std::string, std::string> metadata;
  Field attributes = Field::object();
  /// Holds the `folder` of a model with an adapter.
  std::shared_ptr<const TemporaryFolder> adapted_files;

  /// The step may change the model's answers.
  bool is_lossy = false;
  /// The step changed only the attributes.
  bool keeps_files = false;
  /// For graphs with no origin. Zero is Burnish's own.
  int64_t opset = 0;

  /// In place of any that has its name.
  void add_side_file(const std::filesystem::path& name, std::string contents);
  /// Puts the new names of the pieces' inputs among the attributes, where data finds them.
  void note_input_names();
};

/// With its outputs' roles and its padding mask.
Subject subject_of(const Draft& draft, const Piece& piece);

}  // namespace burnish::flows
