// Operators that read an image at the points of a grid, or make such a grid.
#include "ir/ops/sampling.h"

#include "ir/ops/families.h"

namespace burnish::ops {
namespace {

// The grid is [batch, output sizes..., coordinates], with the innermost axis's coordinate first.
Types infer_grid_sample(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& grid = query.inputs[1];
  const Sampler<float> checked(query.attributes);
  const int64_t axes = std::max<int64_t>(grid.rank() - 2, 1);
  expect_image(x, axes);
  expect_floating(grid);
  expect_rank(grid, x.rank());
  expect_same_size(grid.dim(-1), axes, "the number of coordinates");
  Shape shape = {agreed_size(x.dim(0), grid.dim(0), "the batch size"), x.dim(1)};
  shape.insert(shape.end(), grid.dims().begin() + 1, grid.dims().end() - 1);
  return {{x.dtype, shape}};
}

template <class Real>
void grid_sample(const Invocation& call, Real* output) {
  const Extents& shape = call.inputs[0].shape;
  const int axes = shape.rank() - 2;
  const int64_t pixels = shape.count(2, shape.rank());
  const int64_t points = call.outputs[0].shape.count(2, shape.rank());
  const Reals<Real> x(call.inputs[0]);
  const Reals<Real> grid(call.inputs[1]);
  Sampler<Real> sampler(call.attributes);
  for (int64_t point = 0; point < shape[0] * points; ++point) {
    sampler.start();
    for (int axis = 0; axis < axes; ++axis) {
      sampler.add_axis(sampler.denormalized(grid[(point + 1) * axes - 1 - axis], shape[2 + axis]), shape[2 + axis]);
    }
    const int64_t first_plane = point / points * shape[1];
    for (int64_t plane = first_plane; plane < first_plane + shape[1]; ++plane) {
      output[plane * points + point % points] = sampler.sample(&x[plane * pixels]);
    }
  }
}

// The inputs are matrices [batch, axes, axes + 1], and the shape of the image that the grid is for.
Types infer_affine_grid(const TypeQuery& query) {
  const TensorType& matrices = query.inputs[0];
  Shape shape = list_of(query, 1);
  const int64_t axes = std::ssize(shape) - 2;
  if (axes != 2 && axes != 3) fail("expected the shape of 2-D or 3-D images, got {}", shape);
  for (const Dim& size : shape) checked_size(size);
  expect_floating(matrices);
  expect_rank(matrices, 3);
  expect_same_size(matrices.dim(1), axes, "the rows of a matrix");
  expect_same_size(matrices.dim(2), axes + 1, "the columns of a matrix");
  shape[0] = agreed_size(shape[0], matrices.dim(0), "the batch size");
  shape.erase(shape.begin() + 1);
  shape.emplace_back(axes);
  return {{matrices.dtype, shape}};
}

template <class Real>
void affine_grid(const Invocation& call, Real* output) {
  const Extents& shape = call.outputs[0].shape;
  const int64_t axes = shape.back();
  const bool aligned = call.attributes.integer("align_corners") != 0;
  const Reals<double> matrices(call.inputs[0]);
  for_each_place(shape, [&](int64_t position, const Extents& place) {
    const double* row = &matrices[(place[0] * axes + place.back()) * (axes + 1)];
    double sum = row[axes];
    for (int64_t column = 0; column < axes; ++column) {
      const auto index = static_cast<double>(place[axes - column]);
      const auto size = static_cast<double>(shape[axes - column]);
      sum += row[column] * ((aligned ? 2 * index / std::max(size - 1, 1.0) : (2 * index + 1) / size) - 1);
    }
    output[position] = static_cast<Real>(sum);
  });
}

}  // namespace

std::vector<Operator> sampling() {
  return {
      {.name = "GridSample",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"align_corners", 0}, {"mode", "linear"}, {"padding_mode", "zeros"}},
       .infer = infer_grid_sample,
       .reference = run_in_reals<grid_sample<float>, grid_sample<double>>},
      {.name = "AffineGrid",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"align_corners", 0}},
       .infer = infer_affine_grid,
       .reference = run_in_reals<affine_grid<float>, affine_grid<double>>},
  };
}

}  // namespace burnish::ops
