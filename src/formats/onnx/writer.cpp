#include "formats/onnx/writer.h"

#include <algorithm>
#include <limits>
#include <set>

#include "base/arithmetic.h"
#include "base/version.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/limits.h"
#include "formats/onnx/names.h"
#include "formats/onnx/wire.h"
#include "ir/operator.h"

namespace burnish::onnx {
namespace {

constexpr int64_t kOpset = 18;
constexpr int64_t kIrVersionOfOpset = 8;
constexpr int64_t kIrVersionOfFourBitTypes = 10;
constexpr int64_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();
/// External weights start on a page, so that they can be mapped. Those under a page stay inline, where shape
/// inference can read them.
constexpr int64_t kPage = 4096;

Message encode_entry(std::string_view key, std::string_view value) {
  return Message().string(entry_field::kKey, key).string(entry_field::kValue, value);
}

Message encode_shape(const Shape& dims) {
  Message shape;
  for (const Dim& dim : dims) {
    Message dimension;
    if (const auto size = dim.value()) {
      dimension.integer(dimension_field::kValue, *size);
    } else if (dim.known() && !dim.anonymous()) {
      dimension.string(dimension_field::kParam, to_string(dim));
    }
    shape.message(shape_field::kDim, dimension);
  }
  return shape;
}

Message encode_value_info(const std::string& name, const TensorType& type) {
  Message tensor_type;
  tensor_type.integer(tensor_type_field::kElementType, static_cast<int64_t>(type.dtype));
  if (type.shape) tensor_type.message(tensor_type_field::kShape, encode_shape(*type.shape));
  return Message()
      .string(value_info_field::kName, name)
      .message(value_info_field::kType, Message().message(type_field::kTensorType, tensor_type));
}

Message encode_identity(const std::string& from, const std::string& to) {
  using namespace node_field;
  return Message().string(kInput, from).string(kOutput, to).string(kName, to).string(kOpType, "Identity");
}

Message start_attribute(const std::string& name, int value_field) {
  using namespace attribute_field;
  return Message().string(kName, name).integer(kType, type_stored_in(value_field));
}

template <class Items, class Add>
Message encode_list(const std::string& name, int field, const Items& items, Add add) {
  Message attribute = start_attribute(name, field);
  for (const auto& item : items) (attribute.*add)(field, item);
  return attribute;
}

int64_t weight_bytes(const Graph& graph) {
  int64_t total = 0;
  for (const Value& value : graph.values) total += value.constant ? value.constant->size_bytes() : 0;
  for_each_node(graph.body, [&](const Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* constant = std::get_if<ConstantPtr>(&attribute.value)) total += (*constant)->size_bytes();
    }
  });
  return total;
}

/// Spells one graph as a ModelProto, and lays out its data file.
class Encoder {
 public:
  /// With no `data_name`, all weights are inline.
  Encoder(const Graph& graph, std::string data_name) : graph_(graph), names_(graph), data_name_(std::move(data_name)) {}

  Message encode_model(const OnnxWriteOptions& options) {
    using namespace model_field;
    const Message body = encode_body();
    const bool four_bits =
        std::ranges::any_of(graph_.values, [](const Value& value) { return bit_width(value.type.dtype) == 4; });
    Message model;
    model.integer(kIrVersion, four_bits ? kIrVersionOfFourBitTypes : kIrVersionOfOpset);
    model.string(kProducerName, kProducer).string(kProducerVersion, version()).message(kGraph, body);
    for (const std::string& domain : domains_) {
      const auto given = options.domain_versions.find(domain);
      const int64_t opset = domain.empty() ? kOpset : given != options.domain_versions.end() ? given->second : 1;
      model.message(kOpsetImport, Message().string(opset_field::kDomain, domain).integer(opset_field::kVersion, opset));
    }
    Metadata metadata = limits_as_metadata(signature_of(graph_));
    metadata.insert(options.metadata.begin(), options.metadata.end());
    for (const auto& [key, value] : metadata) model.message(kMetadata, encode_entry(key, value));
    return model;
  }

  /// In the order of the data file, in which each starts on the next page.
  const std::vector<ConstantPtr>& external_weights() const { return external_weights_; }

 private:
  Message encode_body() {
    Message body = encode_block(graph_.body, "main", graph_.output_names);
    for (size_t index = 0; index < graph_.values.size(); ++index) {
      const ConstantPtr& constant = graph_.values[index].constant;
      if (!constant) continue;
      body.message(graph_field::kInitializer,
                   encode_tensor(constant).string(tensor_field::kName, names_.of(static_cast<ValueId>(index))));
    }
    return body;
  }

  // A subgraph's outputs must be distinct, and made by its own nodes.
  Message encode_subgraph(const Block& block) {
    std::vector<std::string> output_names;
    for (const ValueId output : block.outputs) {
      const std::string name = names_.of(output);
      const bool usable = computes(block, output) && std::ranges::count(output_names, name) == 0;
      output_names.push_back(usable ? name : names_.fresh(name));
    }
    return encode_block(block, names_.fresh(block.name), output_names);
  }

  Message encode_block(const Block& block, const std::string& name, const std::vector<std::string>& output_names) {
    using namespace graph_field;
    Message result;
    result.string(kName, name);
    for (const ValueId input : block.inputs) {
      result.message(kInput, encode_value_info(names_.of(input), graph_.type(input)));
    }
    for (const Node& node : block.nodes) {
      result.message(kNode, encode_node(node));
      // Other tools cannot be counted on to infer the types of a foreign operator.
      for (const ValueId output : node.outputs) {
        if (node.domain.empty() || output == ValueId::kNone || std::ranges::count(block.outputs, output) > 0) continue;
        result.message(kValueInfo, encode_value_info(names_.of(output), graph_.type(output)));
      }
    }
    for (size_t position = 0; position < output_names.size(); ++position) {
      const ValueId output = block.outputs[position];
      const std::string& wanted = output_names[position];
      if (names_.of(output) != wanted) result.message(kNode, encode_identity(names_.of(output), wanted));
      result.message(kOutput, encode_value_info(wanted, graph_.type(output)));
    }
    return result;
  }

  Message encode_node(const Node& node) {
    using namespace node_field;
    if (node.definition != nullptr && node.definition->large()) fail("{} must be lowered to be written as ONNX", node);
    Message result;
    for (const ValueId input : node.inputs) result.string(kInput, names_.of(input));
    for (const ValueId output : node.outputs) result.string(kOutput, names_.of(output));
    result.string(kName, names_.of(node.output())).string(kOpType, node.op);
    if (!node.domain.empty()) result.string(kDomain, *domains_.insert(node.domain).first);
    for (const Attribute& attribute : node.attributes) {
      const auto encode = [&](const auto& value) { return encode_attribute(attribute.name, value); };
      result.message(kAttribute, std::visit(encode, attribute.value));
    }
    for (const Block& block : node.blocks) result.message(kAttribute, encode_attribute(block.name, block));
    return result;
  }

  template <class T>
  Message encode_attribute(const std::string& name, const T& value) {
    using namespace attribute_field;
    if constexpr (std::is_same_v<T, int64_t>) {
      return start_attribute(name, kInt).integer(kInt, value);
    } else if constexpr (std::is_same_v<T, float>) {
      return start_attribute(name, kFloat).real(kFloat, value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return start_attribute(name, kString).string(kString, value);
    } else if constexpr (std::is_same_v<T, ConstantPtr>) {
      return start_attribute(name, kTensor).message(kTensor, encode_tensor(value));
    } else if constexpr (std::is_same_v<T, Encoded>) {
      fail("the attribute '{}' cannot be written", name);
    } else if constexpr (std::is_same_v<T, Block>) {
      return start_attribute(name, kGraph).message(kGraph, encode_subgraph(value));
    } else if constexpr (std::is_same_v<T, Integers>) {
      return encode_list(name, kInts, value, &Message::integer);
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      return encode_list(name, kFloats, value, &Message::real);
    } else {
      return encode_list(name, kStrings, value, &Message::string);
    }
  }

  Message encode_tensor(const ConstantPtr& constant) {
    using namespace tensor_field;
    Message tensor;
    for (const int64_t size : constant->shape()) tensor.integer(kDims, size);
    tensor.integer(kDataType, static_cast<int64_t>(constant->dtype()));
    if (data_name_.empty() || constant->size_bytes() < kPage) return tensor.elements(kRawData, constant);
    const int64_t offset = round_up(data_size_, kPage);
    data_size_ = checked_add(offset, constant->size_bytes());
    external_weights_.push_back(constant);
    return tensor.message(kExternalData, encode_entry("location", data_name_))
        .message(kExternalData, encode_entry("offset", std::to_string(offset)))
        .message(kExternalData, encode_entry("length", std::to_string(constant->size_bytes())))
        .integer(kDataLocation, kLocationExternal);
  }

  const Graph& graph_;
  Names names_;
  std::set<std::string> domains_ = {""};
  std::string data_name_;
  std::vector<ConstantPtr> external_weights_;
  int64_t data_size_ = 0;
};

}  // namespace
}  // namespace burnish::onnx

namespace burnish {

std::vector<std::filesystem::path> write_onnx(const Graph& graph, const std::filesystem::path& path,
                                              const OnnxWriteOptions& options) {
  const std::filesystem::path data_path = path.string() + "_data";
  const bool large = onnx::weight_bytes(graph) > options.max_inline_bytes;
  onnx::Encoder encoder(graph, large ? data_path.filename().string() : "");
  const onnx::Message model = encoder.encode_model(options);
  if (model.size() > onnx::kMaxMessageBytes) {
    fail("cannot write '{}': it would have {} bytes, and an ONNX file holds less than 2 GiB", path, model.size());
  }
  std::vector files = {path};
  AtomicFile file(path);
  model.write_to(file);
  if (!encoder.external_weights().empty()) {
    AtomicFile data(files.emplace_back(data_path));
    for (const ConstantPtr& weight : encoder.external_weights()) {
      data.pad_to(onnx::kPage);
      onnx::write_elements(*weight, data);
    }
    data.commit();  // First, so that the model never appears without its weights.
  }
  file.commit();
  return files;
}

}  // namespace burnish
