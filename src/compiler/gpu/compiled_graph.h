#pragma once

#include <map>
#include <set>

#include "ir/graph.h"
#include "runtime/gpu/residence.h"
#include "runtime/plan.h"

namespace burnish {

/// A graph compiled for a kind of GPU, which need not be here. Each set of requested outputs gets its own plan, on
/// first use, and all share their lazy weights. Thread-safe.
class GpuGraph {
 public:
  GpuGraph(const Graph& graph, gpu::Target target);

  const Plan& plan_for(std::span<const size_t> outputs);

  /// As `DeviceKernel::sources`, each once.
  std::vector<gpu::Source> sources(FunctionRef<bool(const std::string&)> wanted) const;

  /// Copies to the device the weights that its kernels read.
  void load_weights(gpu::Residence& residence) const;

  /// The operators that the CPU runs on a call's data, for want of a kernel. Each costs a wait and two copies.
  const std::set<std::string>& left_to_cpu() const { return left_to_cpu_; }

 private:
  Plan plan(const Graph& graph, std::set<std::string>* left_to_cpu) const;

  gpu::Target target_;
  Graph graph_;
  std::set<std::string> left_to_cpu_;
  Plan whole_;
  std::map<std::vector<size_t>, Plan> plans_;  // Under `brief_lock`.
};

}  // namespace burnish
