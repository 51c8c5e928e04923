#include "ir/constant.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "ir/computed_work.h"

namespace burnish {
namespace {

constexpr int64_t kPieceBytes = 2 << 20;

ConstantPtr make(DType dtype, const Extents& shape, recipe::Any recipe) {
  return std::make_shared<const Constant>(dtype, shape, std::move(recipe));
}

void expect_rank(const Constant& constant, int rank, std::string_view action) {
  if (constant.shape().rank() != rank) fail("cannot {} a constant of shape {}", action, constant.shape());
}

void release_part(const recipe::Stored& stored, const TensorView& part) {
  if (stored.file) stored.file->release({part.bytes(), static_cast<size_t>(part.size_bytes())});
}

void release_sources(const recipe::Computed::Work& work) {
  for (const ConstantPtr& source : work.sources) {
    if (source) source->release();
  }
}

void compute_into(const recipe::Computed::Work& work, const TensorView& result) {
  std::vector<Tensor> sources;
  sources.reserve(work.sources.size());
  for (const ConstantPtr& source : work.sources) sources.push_back(source ? source->materialize() : Tensor());
  if (result.count() > 0) work.formula(sources, result);
  release_sources(work);
}

}  // namespace

Constant::Constant(DType dtype, const Extents& shape, recipe::Any recipe)
    : dtype_(dtype), shape_(shape), recipe_(std::move(recipe)) {
  const bool whole = std::holds_alternative<recipe::Stored>(recipe_) ||
                     std::holds_alternative<recipe::Computed>(recipe_) ||
                     std::holds_alternative<recipe::Strings>(recipe_);
  if (!whole && (is_packed(dtype) || !is_real(dtype))) fail("{} constants cannot be rearranged", dtype);
}

ConstantPtr Constant::of(Tensor tensor) {
  const TensorView view = tensor;
  return make(view.dtype, view.shape, recipe::Stored{std::move(tensor), nullptr});
}

ConstantPtr Constant::mapped(std::shared_ptr<const MappedFile> file, int64_t offset, DType dtype,
                             const Extents& shape) {
  const auto bytes = file->range(offset, byte_size(dtype, shape.count()));
  Tensor tensor{{dtype, shape, const_cast<std::byte*>(bytes.data())}, file};
  return make(dtype, shape, recipe::Stored{std::move(tensor), std::move(file)});
}

ConstantPtr Constant::cast(ConstantPtr source, DType dtype) {
  if (source->dtype() == dtype) return source;
  const Extents shape = source->shape();
  return make(dtype, shape, recipe::Cast{std::move(source)});
}

ConstantPtr Constant::transposed(ConstantPtr source) {
  expect_rank(*source, 2, "transpose");
  if (const auto* twice = std::get_if<recipe::Transposed>(&source->recipe())) return twice->source;
  const Constant& from = *source;
  return make(from.dtype(), {from.shape()[1], from.shape()[0]}, recipe::Transposed{std::move(source)});
}

ConstantPtr Constant::concatenated(std::vector<ConstantPtr> sources, int64_t axis) {
  if (sources.empty()) fail("cannot concatenate no constants");
  const Constant& first = *sources.front();
  if (first.shape().rank() == 0 || (axis != 0 && (axis != 1 || first.shape().rank() != 2))) {
    fail("cannot concatenate constants of shape {} along axis {}", first.shape(), axis);
  }
  Extents shape = first.shape();
  shape[axis] = 0;
  for (const ConstantPtr& source : sources) {
    Extents others = source->shape();
    others[axis] = shape[axis];
    if (source->dtype() != first.dtype() || others != shape) {
      fail("cannot concatenate {}{} with {}{}", first.dtype(), first.shape(), source->dtype(), source->shape());
    }
    shape[axis] += source->shape()[axis];
  }
  return make(first.dtype(), shape, recipe::Concatenated{std::move(sources), axis});
}

ConstantPtr Constant::packed(ConstantPtr source, int64_t width) {
  if (source->shape().rank() < 2) fail("cannot pack a constant of shape {}", source->shape());
  const auto* stored = std::get_if<recipe::Unpacked>(&source->recipe());
  if (stored != nullptr && stored->source->shape()[2] == width) return stored->source;
  const Constant& from = *source;
  return make(from.dtype(), {ceil_div(from.rows(), width), from.columns(), width}, recipe::Packed{std::move(source)});
}

ConstantPtr Constant::unpacked(ConstantPtr source, int64_t rows) {
  expect_rank(*source, 3, "unpack");
  const Extents panels = source->shape();
  if (rows < 0 || panels[2] < 1 || ceil_div(rows, panels[2]) != panels[0]) {
    fail("panels of shape {} do not hold {} rows", panels, rows);
  }
  const DType dtype = source->dtype();
  return make(dtype, {rows, panels[1]}, recipe::Unpacked{std::move(source)});
}

ConstantPtr Constant::reshaped(ConstantPtr source, const Extents& shape) {
  if (shape.count() != source->shape().count()) fail("cannot give {} the shape {}", source->shape(), shape);
  if (shape == source->shape()) return source;
  const DType dtype = source->dtype();
  if (const auto* stored = std::get_if<recipe::Stored>(&source->recipe())) {
    recipe::Stored view = *stored;
    view.tensor.shape = shape;
    return make(dtype, shape, std::move(view));
  }
  // Panels hold the same rows whatever the axes after the first.
  if (std::holds_alternative<recipe::Unpacked>(source->recipe()) && shape.rank() >= 2 && shape[0] == source->rows()) {
    return make(dtype, shape, source->recipe());
  }
  return computed(dtype, shape, {}, [source = std::move(source)](std::span<const Tensor>, const TensorView& result) {
    source->copy_to(result.bytes());
  });
}

ConstantPtr Constant::computed(DType dtype, const Extents& shape, std::vector<ConstantPtr> sources, Formula formula) {
  auto work = std::make_shared<recipe::Computed::Work>();
  work->sources = std::move(sources);
  work->formula = std::move(formula);
  return make(dtype, shape, recipe::Computed{std::move(work)});
}

ConstantPtr piecewise(DType dtype, const Extents& shape, std::vector<ConstantPtr> sources, WindowFormula formula) {
  auto work = std::make_shared<recipe::Computed::Work>();
  work->sources = std::move(sources);
  work->window_formula = std::move(formula);
  return make(dtype, shape, recipe::Computed{std::move(work)});
}

Tensor Constant::materialize() const {
  if (ready()) return std::get<recipe::Stored>(recipe_).tensor;
  Tensor whole = Tensor::allocate(dtype_, shape_);
  copy_to(whole.bytes());
  return whole;
}

bool Constant::ready() const {
  const auto* stored = std::get_if<recipe::Stored>(&recipe_);
  return stored != nullptr && reinterpret_cast<uintptr_t>(stored->tensor.data) % byte_size(dtype_, 1) == 0;
}

void Constant::copy_to(std::byte* target) const {
  if (const auto* work = whole_work(*this)) return compute_into(*work, {dtype_, shape_, target});
  stream([&](const TensorView& piece) { target = std::copy_n(piece.bytes(), piece.size_bytes(), target); });
}

void Constant::stream(FunctionRef<void(const TensorView&)> sink) const {
  const int64_t count = shape_.count();
  if (dtype_ == DType::kString) fail("a tensor of strings has no bytes");
  if (count == 0) return;
  if (whole_work(*this) != nullptr) return of(materialize())->stream(sink);
  if (const auto* stored = std::get_if<recipe::Stored>(&recipe_)) {
    const int64_t step = kPieceBytes / bit_width(dtype_) * 8;  // Eight elements fill whole bytes.
    for (int64_t done = 0; done < count; done += step) {
      check_interrupt();
      const TensorView piece{dtype_, {std::min(step, count - done)}, stored->tensor.bytes() + byte_size(dtype_, done)};
      sink(piece);
      release_part(*stored, piece);
    }
    return;
  }
  const int64_t step = std::clamp<int64_t>(kPieceBytes / byte_size(dtype_, columns()), 1, rows());
  const Tensor buffer = Tensor::allocate(dtype_, {step, columns()});
  for (int64_t row = 0; row < rows(); row += step) {
    check_interrupt();
    const int64_t height = std::min(step, rows() - row);
    read({row, height, 0, columns()}, buffer.bytes(), columns());
    sink({dtype_, {height * columns()}, buffer.data});
  }
  release();
}

void Constant::release() const {
  std::visit(
      []<class Recipe>(const Recipe& recipe) {
        if constexpr (std::is_same_v<Recipe, recipe::Stored>) {
          release_part(recipe, recipe.tensor);
        } else if constexpr (std::is_same_v<Recipe, recipe::Concatenated>) {
          for (const ConstantPtr& source : recipe.sources) source->release();
        } else if constexpr (std::is_same_v<Recipe, recipe::Computed>) {
          if (recipe.work->window_formula) release_sources(*recipe.work);
          const std::scoped_lock lock(recipe.work->mutex);
          recipe.work->held = {};
        } else if constexpr (requires { recipe.source; }) {
          recipe.source->release();
        }
      },
      recipe_);
}

}  // namespace burnish
