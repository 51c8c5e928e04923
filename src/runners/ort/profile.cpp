#include <nlohmann/json.hpp>

#include "base/json.h"
#include "runners/ort/session.h"

namespace burnish::ort {

void add_last_run(const std::filesystem::path& trace, Profile& profile) {
  // Events are listed as they end, so each run's follows those of its nodes.
  std::vector<std::pair<std::string, double>> current;
  std::vector<std::pair<std::string, double>> last;
  for (const Json& event : read_json(trace)) {
    const std::string name = event.value("name", "");
    if (name == "model_run") last = std::exchange(current, {});
    if (name.ends_with("_kernel_time")) current.emplace_back(event.at("args").at("op_name"), event.at("dur"));
  }
  for (const auto& [op, microseconds] : last) {
    Profile::Entry& entry = profile.operators[op];
    ++entry.calls;
    entry.seconds += microseconds * 1e-6;
  }
}

}  // namespace burnish::ort
