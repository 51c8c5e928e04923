#pragma once

// What the commands' JSON documents have in common.
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "workflow/reports/report.h"

namespace burnish {

constexpr int kFormatVersion = 1;

Json or_null(const std::string& value);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json start_document(const std::string& command, bool ok);
void add_environment(Json& json, const Environment& environment);

Json json_of(const OperatorTime& time);
Json json_of(const std::optional<GenerationSpeed>& speed);
Json json_of(const std::vector<Placement>& placement);

}  // namespace burnish
