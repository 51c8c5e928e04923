#pragma once

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "formats/onnx/data_files.h"
#include "ir/constant.h"

namespace burnish::onnx {

/// Makes constants of a model's tensors, which are given as views of its file. Stored bytes are mapped and not read,
/// and a tensor that is asked for twice, or that shares its bytes with another, is one constant.
class TensorReader {
 public:
  explicit TensorReader(std::shared_ptr<const MappedFile> model) : model_(std::move(model)), data_(model_->path()) {}

  ConstantPtr dense(std::string_view tensor_proto);
  ConstantPtr sparse(std::string_view sparse_tensor_proto);

  const std::vector<std::filesystem::path>& data_paths() const { return data_.paths(); }

 private:
  struct Proto;

  ConstantPtr decode(const Proto& tensor);
  ConstantPtr external(const Proto& tensor, DType dtype, const Extents& shape);
  ConstantPtr view(std::string_view bytes, DType dtype, const Extents& shape) const;

  std::shared_ptr<const MappedFile> model_;
  DataFiles data_;
  std::unordered_map<const char*, ConstantPtr> by_message_;
  std::map<std::tuple<const MappedFile*, int64_t, DType, std::vector<int64_t>>, ConstantPtr> by_place_;
};

/// Checks and sorts `indices`, which are positions [count] or coordinates [count, rank].
ConstantPtr sparse_constant(const Extents& shape, ConstantPtr values, const Constant& indices);

}  // namespace burnish::onnx
