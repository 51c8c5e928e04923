#pragma once

#include <span>
#include <vector>

#include "runtime/frame.h"

namespace burnish {

/// A plan for calls that follow each other with nearly the same shapes, as a decoder's steps do. The operands of all
/// steps lie ready in one table, and a call rewrites only the sizes and addresses that have changed. Between two
/// tokens the weights push everything else out of the caches, so what a call does not read is what it saves.
class BoundPlan {
 public:
  /// Whether the plan has one output, which a step makes, and every shape follows from those of the inputs.
  static bool suits(const Plan& plan);

  BoundPlan(const Plan& plan, ThreadPool& pool);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;

  /// The result is valid until the next call.
  TensorView run(std::span<const TensorView> inputs, Profile* profile);

 private:
  /// What a step's shape rule last accepted.
  using Accepted = std::vector<std::byte>;

  struct Step {
    const Plan::Step* planned;
    const Kernel* kernel;
    std::span<const TensorView> inputs;
    std::span<const TensorView> outputs;
    /// Null where the shapes are proved.
    Accepted* accepted;
  };

  /// A number, and the places in the table that hold it.
  template <class T>
  struct Copies {
    T value{};
    std::vector<T*> places;

    void set(T changed);
  };

  /// For each slot, the step that makes it and which result it is. Null for the inputs.
  using Makers = std::vector<std::pair<const Plan::Step*, const Plan::Result*>>;

  void add_operand(Plan::Slot slot, const Makers& makers);
  void bind(std::span<const TensorView> inputs);
  void check(const Step& step);

  const Plan& plan_;
  ThreadPool& pool_;
  Frame frame_;
  GrowingMemory output_memory_;
  /// Its last is the plan's output.
  std::vector<TensorView> operands_;
  std::vector<Step> steps_;
  std::vector<Copies<int64_t>> sizes_;
  std::vector<Copies<void*>> buffers_;
  Copies<void*> output_;
  /// Operands that are an input, and those that are a view of one.
  std::vector<std::pair<size_t, TensorView*>> input_uses_;
  std::vector<std::pair<size_t, TensorView*>> input_views_;
  std::vector<Accepted> accepted_;
  Accepted offered_;
};

}  // namespace burnish
