#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/onnx/wire.h"
#include "ir/graph.h"

namespace burnish::onnx {

/// Encodes tensors, and lays out the data files of those that go there.
class TensorWriter {
 public:
  /// With no `data_name`, all weights are inline. With no `max_file_bytes`, there is one data file.
  TensorWriter(std::string data_name, int64_t max_file_bytes)
      : data_name_(std::move(data_name)), max_file_bytes_(max_file_bytes) {}

  Message dense(const ConstantPtr& constant, std::string_view name);
  /// A SparseTensorProto, of a constant whose recipe is sparse.
  Message sparse(const Constant& constant, std::string_view name);

  int64_t data_size() const;
  /// Returns the files written.
  std::vector<std::filesystem::path> write_data(const std::filesystem::path& folder, const Watcher& watch) const;

 private:
  struct DataFile {
    std::string name;
    /// Each starts on the next page.
    std::vector<ConstantPtr> weights;
    int64_t size = 0;
  };
  struct Place {
    size_t file;
    int64_t offset;
  };

  Place append(const ConstantPtr& constant);

  std::string data_name_;
  int64_t max_file_bytes_;
  std::vector<DataFile> files_;
  std::unordered_map<const Constant*, Place> places_;
};

inline bool is_sparse(const Constant& constant) { return std::holds_alternative<recipe::Sparse>(constant.recipe()); }

/// The bytes that the tensors of `graph` take in a file.
int64_t weight_bytes(const Graph& graph);

Message encode_entry(std::string_view key, std::string_view value);

}  // namespace burnish::onnx
