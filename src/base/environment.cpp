#include "base/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace burnish {
namespace {

thread_local EnvironmentScope::Variables overrides;

}  // namespace

EnvironmentScope::EnvironmentScope(const Variables& variables) : earlier_(overrides) {
  for (const auto& [name, value] : variables) overrides[name] = value;
}

EnvironmentScope::~EnvironmentScope() { overrides = std::move(earlier_); }

std::string environment_variable(const std::string& name) {
  if (const auto found = overrides.find(name); found != overrides.end()) return found->second;
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::vector<std::string> environment_entries() {
  std::vector<std::string> entries;
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view entry = *next;
    if (!overrides.contains(std::string(entry.substr(0, entry.find('='))))) entries.emplace_back(entry);
  }
  for (const auto& [name, value] : overrides) entries.push_back(name + '=' + value);
  return entries;
}

}  // namespace burnish
