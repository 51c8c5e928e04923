#pragma once

#include <map>
#include <string>
#include <vector>

namespace burnish {

/// While it lives, this thread and the processes that it starts see these variables on top of the process's own.
class EnvironmentScope {
 public:
  using Variables = std::map<std::string, std::string>;

  explicit EnvironmentScope(const Variables& variables);
  ~EnvironmentScope();
  EnvironmentScope(const EnvironmentScope&) = delete;
  EnvironmentScope& operator=(const EnvironmentScope&) = delete;

 private:
  Variables earlier_;
};

/// Empty when it is not set.
std::string environment_variable(const std::string& name);
/// All of them, as NAME=VALUE.
std::vector<std::string> environment_entries();

}  // namespace burnish
