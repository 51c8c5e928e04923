#include "formats/onnx/tensor_writer.h"

#include "base/arithmetic.h"
#include "formats/onnx/fields.h"
#include "ir/read_ahead.h"

namespace burnish::onnx {
namespace {

using namespace tensor_field;

/// External weights start on a page, so that they can be mapped. Those under a page stay inline, where shape
/// inference can read them.
constexpr int64_t kPage = 4096;

Message start_tensor(const Constant& constant, std::string_view name) {
  Message tensor;
  for (const int64_t size : constant.shape()) tensor.integer(kDims, size);
  tensor.integer(kDataType, static_cast<int64_t>(constant.dtype()));
  if (!name.empty()) tensor.string(kName, name);
  return tensor;
}

int64_t stored_bytes(const ConstantPtr& constant) {
  if (!constant) return 0;
  const auto* sparse = std::get_if<recipe::Sparse>(&constant->recipe());
  return sparse != nullptr ? sparse->values->size_bytes() + sparse->positions->size_bytes() : constant->size_bytes();
}

}  // namespace

Message TensorWriter::dense(const ConstantPtr& constant, std::string_view name) {
  Message tensor = start_tensor(*constant, name);
  if (const auto* strings = std::get_if<recipe::Strings>(&constant->recipe())) {
    for (const std::string& element : strings->elements) tensor.string(kStringData, element);
    return tensor;
  }
  if (data_name_.empty() || constant->size_bytes() < kPage) return tensor.elements(kRawData, constant);
  const auto [place, added] = places_.try_emplace(constant.get());
  if (added) place->second = append(constant);
  return tensor.message(kExternalData, encode_entry("location", files_[place->second.file].name))
      .message(kExternalData, encode_entry("offset", std::to_string(place->second.offset)))
      .message(kExternalData, encode_entry("length", std::to_string(constant->size_bytes())))
      .integer(kDataLocation, kLocationExternal);
}

Message TensorWriter::sparse(const Constant& constant, std::string_view name) {
  const auto& [values, positions] = std::get<recipe::Sparse>(constant.recipe());
  Message tensor;
  tensor.message(sparse_field::kValues, dense(values, name));
  // ONNX's checker reads the indices, and only inline.
  tensor.message(sparse_field::kIndices, start_tensor(*positions, "").elements(kRawData, positions));
  for (const int64_t size : constant.shape()) tensor.integer(sparse_field::kDims, size);
  return tensor;
}

TensorWriter::Place TensorWriter::append(const ConstantPtr& constant) {
  const int64_t bytes = constant->size_bytes();
  const auto next_page = [&] { return checked_add(files_.back().size, kPage - 1) / kPage * kPage; };
  if (files_.empty() || (max_file_bytes_ > 0 && checked_add(next_page(), bytes) > max_file_bytes_)) {
    files_.push_back({files_.empty() ? data_name_ : text("{}_{}", data_name_, files_.size())});
  }
  const Place place{files_.size() - 1, next_page()};
  files_.back().weights.push_back(constant);
  files_.back().size = checked_add(place.offset, bytes);
  return place;
}

int64_t TensorWriter::data_size() const {
  int64_t size = 0;
  for (const DataFile& file : files_) size += file.size;
  return size;
}

std::vector<std::filesystem::path> TensorWriter::write_data(const std::filesystem::path& folder,
                                                            const Watcher& watch) const {
  std::vector<std::filesystem::path> paths;
  for (const DataFile& data : files_) {
    AtomicFile file(paths.emplace_back(folder / data.name));
    for (std::span left(data.weights); !left.empty(); left = left.subspan(1)) {
      // A transposed weight needs all of its source for its first piece, and nothing is written until that is read.
      const std::jthread reader = read_ahead(left);
      file.pad_to(kPage);
      write_elements(*left.front(), file, watch);
    }
    file.commit();
  }
  return paths;
}

int64_t weight_bytes(const Graph& graph) {
  int64_t total = 0;
  const auto add = [&](const ConstantPtr& constant) { total = checked_add(total, stored_bytes(constant)); };
  for (const Value& value : graph.values) add(value.constant ? value.constant : value.preset);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* constant = std::get_if<ConstantPtr>(&attribute.value)) add(*constant);
    }
  });
  return total;
}

Message encode_entry(std::string_view key, std::string_view value) {
  return Message().string(entry_field::kKey, key).string(entry_field::kValue, value);
}

}  // namespace burnish::onnx
