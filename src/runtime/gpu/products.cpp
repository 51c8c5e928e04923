#include "runtime/gpu/products.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/ops/support.h"
#include "runtime/gpu/drivers/cublas.h"
#include "runtime/gpu/product_blocks.h"
#include "runtime/gpu/tiled_kernel.h"

namespace burnish::gpu {
namespace {

enum Input : uint8_t { kLeft, kRight, kBias, kResidual };

constexpr std::string_view kVendor = "cublaslt-";
constexpr int kVendorSuggestions = 4;

/// `count` products of these sizes.
struct Sizes {
  int64_t count, rows, columns, depth;
};

/// What products and convolutions share.
class Gemm : public TiledKernel {
 public:
  Gemm(const Target& target, const ProductSettings& settings, const ops::Window* window)
      : settings_(settings),
        whole_chunks_(byte_size(settings.dtype, settings.depth_multiple) % 16 == 0),
        in_fours_(settings.columns_multiple % 4 == 0) {
    for (const ProductBlock& block : product_blocks(target, settings.dtype)) {
      Source source = window != nullptr
                          ? tiled_source(block.form, settings.dtype, whole_chunks_, {"epilogue", "window", "gemm"})
                          : tiled_source(block.form, settings.dtype, whole_chunks_, {"epilogue", "gemm"});
      source.threads = block.threads();
      source.shared_bytes = block.shared_bytes();
      // One block's epilogue then overlaps another's products. A window takes more registers than two large ones have.
      const bool fit_two =
          2 * source.shared_bytes < target.shared_bytes() && (window == nullptr || source.threads <= 128);
      if (block.form == TileForm::kWgmma && fit_two) source.resident_blocks = 2;
      source.define("TEAMS_M", block.teams_m).define("TEAMS_N", block.teams_n).define("TEAMS_K", block.teams_k);
      source.define("TILES_M", block.tiles_m).define("TILES_N", block.tiles_n);
      source.define("PANELS", block.panels).define("STAGES", block.stages);
      source.define("RIGHT_IS_WEIGHTS", settings.has_weights).define("CONVOLVES", window != nullptr);
      source.define("TRANSPOSED", window != nullptr && window->transposed());
      settings.epilogue.define_in(source, in_fours_);
      variants_.push_back({block.name(), block.form, block.rows(), block.columns(), block.is_usual, std::move(source)});
    }
  }

 protected:
  virtual Sizes sizes_of(const Call& call) const = 0;

  Grid grid_of(const Call& call) const override {
    const Sizes sizes = sizes_of(call);
    return {sizes.count, sizes.rows, sizes.columns};
  }

  std::string key_for(const Tuning& tuning, const Call& call, std::string_view op) const {
    const auto [count, rows, columns, depth] = sizes_of(call);
    const std::string whole =
        text("{}({}{})", op, settings_.epilogue.activation, call.inputs[kResidual].present() ? " + r" : "");
    return tuning.key_of(whole, rows, {columns, depth, count}, settings_.dtype);
  }

  /// `offsets` is empty, or has those of kernels/gemm.cl for each product.
  Arguments arguments_for(const Call& call, const std::vector<int32_t>& offsets) const {
    const auto [count, rows, columns, depth] = sizes_of(call);
    Buffer table = offsets.empty() ? nullptr : call.queue.table(Tensor::of({std::ssize(offsets)}, offsets));
    return {call.inputs[kLeft].buffer,
            call.inputs[kRight].buffer,
            call.inputs[kBias].buffer,
            call.inputs[kResidual].buffer,
            call.outputs[0].buffer,
            table,
            rows,
            columns,
            depth,
            call.outputs[0].shape.back()};
  }

  ProductSettings settings_;
  bool whole_chunks_;
  bool in_fours_;
};

class Product : public Gemm {
 public:
  Product(const Target& target, const ProductSettings& settings) : Gemm(target, settings, nullptr) {
    activation_.define("ELEMENT", type_name(settings.dtype));
    settings.epilogue.define_in(activation_, in_fours_);
  }

  std::vector<Source> sources(FunctionRef<bool(const std::string&)> wanted) const override {
    std::vector<Source> all = Gemm::sources(wanted);
    if (activates() && std::ranges::any_of(vendor_names(), wanted)) all.push_back(activation_);
    return all;
  }

 private:
  static std::vector<std::string> vendor_names() {
    std::vector<std::string> names(kVendorSuggestions);
    for (int rank = 0; rank < kVendorSuggestions; ++rank) names[rank] = text("{}{}", kVendor, rank);
    return names;
  }

  bool activates() const { return settings_.epilogue.activation != Epilogue().activation; }

  Sizes sizes_of(const Call& call) const override {
    const Extents& out = call.outputs[0].shape;
    const int64_t count = call.inputs[kRight].shape.rank() == 2 ? 1 : out.count(0, out.rank() - 2);
    return {count, out.count() / count / out.back(), out.back(), call.inputs[kRight].shape.back()};
  }

  std::string tuning_key(const Tuning& tuning, const Call& call) const override {
    return key_for(tuning, call, "Product");
  }

  void launch(const Call& call, const Variant& variant) const override {
    const auto [count, rows, columns, depth] = sizes_of(call);
    std::vector<int32_t> offsets(count > 1 ? 4 * count : 0);
    if (count > 1) {
      const auto leading = [](const Extents& shape) { return Extents(std::span(shape).first(shape.rank() - 2)); };
      const Extents batch = leading(call.outputs[0].shape);
      const Extents left = ops::broadcast_strides(leading(call.inputs[kLeft].shape), batch);
      const Extents right = ops::broadcast_strides(leading(call.inputs[kRight].shape), batch);
      for (int64_t index = 0; index < count; ++index) {
        offsets[4 * index] = static_cast<int32_t>(ops::offset_at(index, batch, batch.rank(), left) * rows * depth);
        offsets[4 * index + 1] =
            static_cast<int32_t>(ops::offset_at(index, batch, batch.rank(), right) * columns * depth);
        offsets[4 * index + 3] = static_cast<int32_t>(index * rows * columns);
      }
    }
    call.queue.launch(variant.source, grid_of(call).blocks(variant), arguments_for(call, offsets));
  }

  std::vector<Extents> specimen(const Call& /*call*/) const override {
    constexpr int64_t kRows = 137;
    const int64_t columns = in_fours_ ? 140 : 139;
    const int64_t depth = whole_chunks_ ? 456 : 453;
    return {{kRows, depth}, {columns, depth}, {columns}, {kRows, columns}, {kRows, columns}};
  }

  std::vector<std::string> foreign_variants(const Call& call) const override {
    std::vector<std::string> names = vendor_names();
    std::erase_if(names, [&](const std::string& name) { return !vendor_command(call, name); });
    return names;
  }

  Queue::Command vendor_command(const Call& call, std::string_view name) const {
    const auto [count, rows, columns, depth] = sizes_of(call);
    Queue& queue = call.queue;
    Device& device = queue.residence().device;
    if (!name.starts_with(kVendor) || count > 1 || depth == 0 || device.facts().target.api != Api::kCuda)
      return nullptr;
    const int rank = std::clamp(name.back() - '0', 0, kVendorSuggestions - 1);
    return cublas_product(device, queue.stream(),
                          {settings_.dtype, rows, columns, depth, call.inputs[kLeft].buffer, call.inputs[kRight].buffer,
                           call.inputs[kBias].buffer, activates() ? nullptr : call.inputs[kResidual].buffer,
                           call.outputs[0].buffer, queue.workspace(0, kVendorWorkspaceBytes)},
                          rank);
  }

  bool launch_foreign(const Call& call, std::string_view name) const override {
    Queue::Command command = vendor_command(call, name);
    if (!command) return false;
    call.queue.add(std::move(command));
    const int64_t runs = call.outputs[0].count() / (in_fours_ ? 4 : 1);
    if (activates()) {
      call.queue.launch_threads(activation_, ceil_div(runs, 4),
                                {call.outputs[0].buffer, call.inputs[kResidual].buffer, runs});
    }
    return true;
  }

  Source activation_{.files = {"epilogue", "activate"}};
};

class TiledConvolution : public Gemm {
 public:
  TiledConvolution(const Target& target, const ProductSettings& settings, const Convolution& convolution)
      : Gemm(target, settings, &convolution.window), convolution_(convolution) {}

 private:
  Sizes sizes_of(const Call& call) const override {
    const TensorView& out = call.outputs[0];
    return {convolution_.groups, out.count() / out.shape.back(), convolution_.outputs,
            convolution_.taps() * convolution_.inputs};
  }

  std::string tuning_key(const Tuning& tuning, const Call& call) const override {
    return key_for(tuning, call, "Convolution");
  }

  void launch(const Call& call, const Variant& variant) const override {
    const auto [groups, rows, columns, depth] = sizes_of(call);
    std::vector<int32_t> offsets;
    for (int64_t group = 0; group < groups && groups > 1; ++group) {
      for (const int64_t step : {convolution_.inputs, columns * depth, columns, columns}) {
        offsets.push_back(static_cast<int32_t>(group * step));
      }
    }
    Arguments arguments = arguments_for(call, offsets);
    arguments.emplace_back(convolution_.inputs);
    call.queue.launch(variant.source, grid_of(call).blocks(variant),
                      with_window(std::move(arguments), convolution_.window, call.inputs[kLeft].shape));
  }

  std::vector<Extents> specimen(const Call& call) const override {
    const ops::Window& window = convolution_.window;
    Extents image = call.inputs[kLeft].shape;
    Extents out = call.outputs[0].shape;
    // A transposed window may be told its output's size, which then fixes its input's.
    for (int axis = 0; axis < window.rank() && !window.transposed(); ++axis) {
      image[axis + 1] = window[axis].span() + window[axis].stride * (window.rank() == 2 ? 11 : 136);
      out[axis + 1] = window.placed(axis, image[axis + 1]).output;
    }
    image[0] = out[0] = ceil_div(137, out.count(1, out.rank() - 1));
    return {image, call.inputs[kRight].shape, {out.back()}, out, out};
  }

  Convolution convolution_;
};

std::unique_ptr<Kernel> make_thin_convolution(const ProductSettings& settings, const Convolution& convolution) {
  Source source{.files = {"epilogue", "window", "thin_convolution"}};
  source.define("ELEMENT", type_name(settings.dtype)).define("TRANSPOSED", convolution.window.transposed());
  settings.epilogue.define_in(source, false);
  return simple_kernel({source}, [convolution](const Call& call, std::span<const Source> sources) {
    const Operand& out = call.outputs[0];
    call.queue.launch_threads(sources[0], out.count(),
                              with_window({call.inputs[kLeft].buffer, call.inputs[kRight].buffer,
                                           call.inputs[kBias].buffer, call.inputs[kResidual].buffer, out.buffer,
                                           out.count(), out.shape.back(), convolution.outputs, convolution.inputs},
                                          convolution.window, call.inputs[kLeft].shape));
  });
}

bool is_pointwise(const Convolution& convolution) {
  const ops::Window& window = convolution.window;
  bool stays = convolution.groups == 1 && !window.transposed();
  for (int axis = 0; axis < window.rank(); ++axis) {
    const ops::WindowAxis& moves = window[axis];
    stays = stays && moves.size == 1 && moves.stride == 1 && moves.pad_before == 0 && moves.pad_after == 0;
  }
  return stays;
}

}  // namespace

void Epilogue::define_in(Source& source, bool in_fours) const {
  source.define("ACTIVATE", activation).define("RESIDUAL_LAST", residual_last).define("RUN", in_fours ? 4 : 1);
}

std::unique_ptr<Kernel> make_product(const Target& target, const ProductSettings& settings) {
  return std::make_unique<Product>(target, settings);
}

std::unique_ptr<Kernel> make_convolution(const Target& target, ProductSettings settings,
                                         const Convolution& convolution) {
  constexpr int64_t kFewestTiledOutputs = 8;
  settings.depth_multiple = convolution.inputs;
  settings.columns_multiple = convolution.outputs;
  if (is_pointwise(convolution)) return make_product(target, settings);
  if (convolution.groups > 1 && convolution.outputs < kFewestTiledOutputs) {
    return make_thin_convolution(settings, convolution);
  }
  return std::make_unique<TiledConvolution>(target, settings, convolution);
}

}  // namespace burnish::gpu
