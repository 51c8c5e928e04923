#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "flows/search/trial.h"

namespace burnish::flows {

/// The nodes of a Ray cluster that have this very build of Burnish.
class Cluster {
 public:
  struct Node {
    std::string id;
    std::string machine;
    /// For each accelerator, why the node cannot run it; else empty.
    std::vector<std::string> absences;
    bool is_alive = true;
  };

  /// Fails when there is no such node. `host`, `cache` and `progress` must outlive this.
  Cluster(Host& host, Cache& cache, const std::string& address, std::span<const Accelerator> accelerators, bool fresh,
          Progress& progress);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  /// It gives one trial at a time to each node that has that accelerator, or to any where none has. A trial that is
  /// lost with its worker goes to another node. It must not outlive this.
  std::unique_ptr<Dispatcher> dispatcher(size_t accelerator);

 private:
  class Scheduler;

  void find_nodes(std::span<const Accelerator> accelerators);
  void disconnect() const noexcept;

  Host& host_;
  Cache& cache_;
  bool fresh_;
  Progress& progress_;
  Field connection_;
  std::vector<Node> nodes_;
};

}  // namespace burnish::flows
