#pragma once

#include "base/brief_lock.h"
#include "base/mapped_file.h"
#include "runtime/runner.h"
#include "runtime/tuning.h"

namespace burnish {

/// The engine on one device. This is what its runners have in common.
class EngineRunner : public Runner {
 public:
  std::string runtime() const override { return "burnish"; }
  const Signature& signature() const override { return signature_; }

  /// It may be changed only between calls.
  Tuning& tuning() const { return tuning_; }

  /// What its user should know about how it runs; else empty.
  virtual std::string warning() const { return ""; }

 protected:
  /// `file` holds the graph's weights, if one does.
  EngineRunner(const Graph& graph, std::shared_ptr<const MappedFile> file, Tuning tuning)
      : signature_(signature_of(graph)), file_(std::move(file)), tuning_(std::move(tuning)) {}

  void check_file() const {
    if (file_) file_->check_unchanged();
  }

  /// In the graph's order, with an absent one for each that was left out.
  void order_inputs(std::span<const NamedTensor> given, std::vector<TensorView>& inputs) const {
    inputs.clear();
    for (const Port& port : signature_.inputs) {
      const TensorView* tensor = find_tensor(given, port.name);
      inputs.push_back(tensor != nullptr ? *tensor : TensorView());
    }
  }

 private:
  Signature signature_;
  std::shared_ptr<const MappedFile> file_;
  mutable Tuning tuning_;
};

/// What calls work with. Those that overlap each take their own, and later ones reuse them.
template <class Caller>
class Callers {
 public:
  template <class... Arguments>
  std::unique_ptr<Caller> take(Arguments&... arguments) {
    if (const auto lock = brief_lock(); !idle_.empty()) {
      std::unique_ptr<Caller> caller = std::move(idle_.back());
      idle_.pop_back();
      return caller;
    }
    return std::make_unique<Caller>(arguments...);
  }

  void give_back(std::unique_ptr<Caller> caller) {
    const auto lock = brief_lock();
    idle_.push_back(std::move(caller));
  }

 private:
  std::vector<std::unique_ptr<Caller>> idle_;  // Under `brief_lock`.
};

}  // namespace burnish
