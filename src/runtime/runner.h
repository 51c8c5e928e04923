#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/signature.h"

namespace burnish {

/// Time by operator, summed over the calls that it was passed to.
struct Profile {
  struct Entry {
    int64_t calls = 0;
    double seconds = 0;
  };
  std::map<std::string, Entry> operators;
};

/// One stream of a decoder's calls, which keeps the caches from each call to the next. It serves one call at a time,
/// and must not outlive its runner.
class State {
 public:
  virtual ~State() = default;

  /// Runs the next positions. `inputs` are the model's, without its past ones; a past that is given replaces that
  /// cache. Gives the first output at the last position, [B, ...], which is valid until the next call. After a failure
  /// the caches are as they were, unless a past was given.
  virtual TensorView advance(std::span<const NamedTensor> inputs) = 0;
  /// The positions that the caches hold.
  virtual int64_t length() const = 0;
  /// Forgets the positions from `length` on. From zero, the number of rows may change.
  virtual void rewind(int64_t length) = 0;
};

struct StateOptions {
  /// The positions to make room for at once. More may follow, at the cost of a copy.
  int64_t capacity = 0;
  Profile* profile = nullptr;
};

struct RunOptions {
  Profile* profile = nullptr;
};

/// The nodes that one of ONNX Runtime's providers runs, counted by operator.
struct Placement {
  std::string provider;
  std::map<std::string, int64_t> operators;
};

/// One part of a model, ready to run. Any number of threads may call it at once.
class Runner {
 public:
  virtual ~Runner() = default;

  /// "burnish", "onnxruntime" or "reference".
  virtual std::string runtime() const = 0;
  virtual std::string device() const = 0;
  virtual const Signature& signature() const = 0;
  /// On ONNX Runtime, the providers that started, in order and with the CPU's last. Else empty.
  virtual std::vector<Placement> placement() const { return {}; }
  /// For a model with `cache_pairs`. As it is, it passes each call's presents to the next as its pasts.
  virtual std::unique_ptr<State> new_state(const StateOptions& options) const;

  /// Checks `inputs` against the signature, and computes the named outputs in that order; no names means all.
  /// The results are the caller's own.
  std::vector<Tensor> run(std::span<const NamedTensor> inputs, std::span<const std::string> outputs = {},
                          const RunOptions& options = {}) const;

 private:
  /// The inputs are checked, and `outputs` are distinct positions in the signature.
  virtual std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                                      const RunOptions& options) const = 0;
};

}  // namespace burnish
