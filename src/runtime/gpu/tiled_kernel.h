#pragma once

#include "runtime/gpu/kernel.h"
#include "runtime/tuning.h"

namespace burnish::gpu {

/// A kernel on the tile primitive. It has variants, of which a call runs the tuned one, or else the largest usual one
/// that keeps the device busy. One with a matrix instruction runs only once it has matched the plain form there.
class TiledKernel : public DeviceKernel {
 public:
  void enqueue(const Call& call) const override;
  std::vector<Source> sources(FunctionRef<bool(const std::string&)> wanted) const override;

 protected:
  struct Variant {
    std::string name;
    TileForm form;
    /// Of a block.
    int rows, columns;
    bool is_usual;
    Source source;
  };

  /// So many products, or heads, of so many rows and columns each.
  struct Grid {
    int64_t count, rows, columns;

    int64_t blocks(const Variant& variant) const;
  };

  /// A source that has the tile primitive, and then `files`.
  static Source tiled_source(TileForm form, DType dtype, bool whole_chunks,
                             std::initializer_list<std::string_view> files);

  virtual Grid grid_of(const Call& call) const = 0;
  virtual std::string tuning_key(const Tuning& tuning, const Call& call) const = 0;
  virtual void launch(const Call& call, const Variant& variant) const = 0;
  /// The shapes of a small call like this one that is ragged and takes several blocks: its inputs, and its output.
  virtual std::vector<Extents> specimen(const Call& call) const = 0;

  /// Further variants, from a vendor's library. `launch_foreign` is false for one that cannot run here.
  virtual std::vector<std::string> foreign_variants(const Call& /*call*/) const { return {}; }
  virtual bool launch_foreign(const Call& /*call*/, std::string_view /*name*/) const { return false; }

  /// The usual ones go from large to small. The last is plain.
  std::vector<Variant> variants_;

 private:
  const Variant& usual_variant(const Call& call) const;
  bool is_sound(const Call& call, const Variant& variant) const;
  std::string compare_with_plain(const Call& call, const Variant& variant) const;
};

}  // namespace burnish::gpu
