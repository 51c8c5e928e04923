#include "compiler/gpu/kernels.h"

#include <numeric>
#include <set>

#include "compiler/gpu/ops.h"
#include "compiler/image/ops.h"
#include "ir/ops/slicing.h"
#include "runtime/gpu/attention.h"
#include "runtime/gpu/movement.h"
#include "runtime/gpu/products.h"
#include "runtime/gpu/reductions.h"

namespace burnish {
namespace {

gpu::Epilogue epilogue_of(const Attributes& attributes) {
  const cpu::Epilogue epilogue = image_ops::epilogue_of(attributes);
  const auto spell = [&]() -> std::string {
    using enum cpu::Epilogue::Function;
    switch (epilogue.function) {
      case kRelu: return "relu(x)";
      case kClip: return text("smaller(larger(x, {}), {})", gpu::literal(epilogue.low), gpu::literal(epilogue.high));
      case kLeakyRelu: return text("x < 0 ? x * {} : x", gpu::literal(epilogue.slope));
      case kHardSwish: return "x * smaller(relu(x / 6 + 0.5f), 1)";
      case kGelu: return "gelu(x)";
      case kGeluTanh: return "gelu_tanh(x)";
      case kSilu: return "x * sigmoid(x)";
      case kSigmoid: return "sigmoid(x)";
      case kTanh: return "MATH(tanh)(x)";
      case kNone: break;
    }
    return gpu::Epilogue().activation;
  };
  return {spell(), epilogue.residual_last};
}

class Maker {
 public:
  Maker(const Graph& graph, const Node& node, const gpu::Target& target)
      : graph_(graph),
        node_(node),
        attributes_(node.attributes),
        target_(target),
        dtype_(graph.type(node.output()).dtype) {}

  std::unique_ptr<Kernel> for_own_operator() const {
    if (node_.definition == &gpu_ops::product()) return gpu::make_product(target_, product_settings());
    if (image_ops::is_convolution(node_)) return convolution();
    if (node_.definition == &gpu_ops::attention()) return attention();
    if (node_.definition == &gpu_ops::norm()) {
      return gpu::make_norm({type(0).dtype, dtype_, type(0).fixed(0), node_.inputs.size() / 2 - 1, type(1).present(),
                             attributes_.real("epsilon")});
    }
    if (node_.definition == &image_ops::group_norm()) {
      return gpu::make_group_norm(dtype_, attributes_.integer("groups"), attributes_.real("epsilon"), flag("silu"));
    }
    if (node_.definition != &image_ops::pool()) return nullptr;
    if (attributes_.integers("kernel_shape").empty()) {
      return gpu::make_fold(dtype_, flag("maximum") ? gpu::Fold::kMaximum : gpu::Fold::kMean, 1, type(0).rank() - 1);
    }
    return gpu::make_pool(dtype_, ops::Window(attributes_), flag("maximum"), flag("count_include_pad"));
  }

  std::unique_ptr<Kernel> for_movement() const {
    if (!is_real(dtype_) || is_packed(dtype_)) return nullptr;
    if (node_.is("Transpose")) return gpu::make_transpose(dtype_, attributes_.integers("perm"));
    if (node_.is("Slice")) return gpu::make_slice(dtype_);
    if (node_.is("Concat")) return gpu::make_concat(dtype_, attributes_.integer("axis"));
    if (node_.is("Split")) return gpu::make_split(dtype_, attributes_.integer("axis"));
    if (node_.is("Expand") || node_.is("Tile")) return gpu::make_repeat(dtype_);
    if (node_.is("Pad") && ops::pad_mode(attributes_) == ops::PadMode::kConstant) return gpu::make_pad(dtype_);
    if (node_.is("Trilu")) return gpu::make_trilu(dtype_, flag("upper"));
    if (node_.is("ConstantOfShape")) {
      const ConstantPtr& value = attributes_.tensor("value");
      return gpu::make_fill(value ? Tensor::copy_of(value->materialize()) : Tensor::of<float>({}, {0}));
    }
    const bool gathers = node_.is("Gather") || (node_.is("GatherElements") && indexes_whole_lines());
    if (!gathers || (type(1).dtype != DType::kInt64 && type(1).dtype != DType::kInt32)) return nullptr;
    return gpu::make_gather(dtype_, type(1).dtype, attributes_.integer("axis"), node_.is("GatherElements"));
  }

  std::unique_ptr<Kernel> for_arithmetic() const {
    if (node_.is("CumSum") && (gpu::is_device_float(dtype_) || dtype_ == DType::kInt64)) {
      return gpu::make_running_sum(dtype_, flag("exclusive"), flag("reverse"));
    }
    if (!gpu::is_device_float(dtype_) || !type(0).shape || !graph_.type(node_.output()).shape) return nullptr;
    if (node_.is("Resize") && attributes_.string("coordinate_transformation_mode") != "tf_crop_and_resize") {
      return gpu::make_resize(dtype_, attributes_);
    }
    if (node_.is("Softmax") || node_.is("LogSoftmax")) {
      const int64_t axis = normalize_axis(attributes_.integer("axis"), type(0).rank());
      return gpu::make_fold(dtype_, node_.is("Softmax") ? gpu::Fold::kSoftmax : gpu::Fold::kLogSoftmax, axis, axis + 1);
    }
    return reduction();
  }

 private:
  const TensorType& type(size_t input) const { return graph_.type(node_.input(input)); }
  bool flag(std::string_view name) const { return attributes_.integer(name) != 0; }

  gpu::ProductSettings product_settings() const {
    return {dtype_, known_multiple(type(1).dim(-1)), known_multiple(type(1).dim(-2)),
            graph_.constant(node_.inputs[1]) != nullptr, epilogue_of(attributes_)};
  }

  std::unique_ptr<Kernel> convolution() const {
    const Integers& weights = attributes_.integers("weights");
    gpu::Convolution shape{ops::Window(attributes_, std::span(weights).subspan(2)), attributes_.integer("group")};
    shape.inputs = type(1).fixed(1) / shape.taps();
    shape.outputs = type(1).fixed(0) / shape.groups;
    return gpu::make_convolution(target_, product_settings(), shape);
  }

  std::unique_ptr<Kernel> attention() const {
    const ops::HeadSizes sizes{attributes_.integer("heads"), attributes_.integer("kv_heads"),
                               attributes_.integer("key_size"), attributes_.integer("value_size")};
    return gpu::make_attention(
        target_, {dtype_, sizes, attributes_.integers("starts"), attributes_.real("scale"),
                  attributes_.real("mask_fill"), flag("causal"), ops::softmax_guard(attributes_),
                  type(ops::kDistanceBias).present(), type(ops::kBias).present(), type(ops::kGate).present()});
  }

  bool indexes_whole_lines() const {
    if (!type(0).shape || !type(1).shape || !graph_.type(node_.output()).shape) return false;
    Shape shape = type(0).dims();
    const int64_t axis = normalize_axis(attributes_.integer("axis"), type(0).rank());
    shape[axis] = type(1).dim(axis);
    return shape == type(1).dims();
  }

  // Over neighbouring axes that are known now.
  std::unique_ptr<Kernel> reduction() const {
    // In the order of gpu::Fold.
    constexpr std::array kNames = {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSumSquare", "ReduceL2"};
    const auto* name = std::ranges::find(kNames, node_.op);
    const ConstantPtr listed = graph_.constant(node_.input(1));
    if (name == kNames.end() || (type(1).present() && !listed)) return nullptr;
    const Tensor given = listed ? listed->materialize() : Tensor::of<int64_t>({0}, {});
    std::set<int64_t> axes;
    for (int64_t i = 0; i < given.count(); ++i) axes.insert(normalize_axis(given.integer_at(i), type(0).rank()));
    const int64_t first = axes.empty() ? 0 : *axes.begin();
    const int64_t end = !axes.empty() ? *axes.rbegin() + 1 : flag("noop_with_empty_axes") ? 0 : type(0).rank();
    if (!axes.empty() && end - first != std::ssize(axes)) return nullptr;
    return gpu::make_fold(dtype_, static_cast<gpu::Fold>(name - kNames.begin()), first, end);
  }

  const Graph& graph_;
  const Node& node_;
  const Attributes& attributes_;
  const gpu::Target& target_;
  DType dtype_;
};

}  // namespace

int64_t known_multiple(const Dim& size) {
  int64_t multiple = size.known() ? std::gcd(size.offset(), int64_t{16}) : 1;
  for (const Dim::Term& term : size.terms()) multiple = std::gcd(multiple, term.factor);
  return multiple;
}

std::unique_ptr<Kernel> make_gpu_kernel(const Graph& graph, const Node& node, const gpu::Target& target) {
  const Maker maker(graph, node, target);
  for (const auto kind : {&Maker::for_own_operator, &Maker::for_movement, &Maker::for_arithmetic}) {
    if (auto kernel = (maker.*kind)()) return kernel;
  }
  return make_gpu_elementwise(graph, node);
}

}  // namespace burnish
