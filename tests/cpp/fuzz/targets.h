#pragma once

#include <map>
#include <string_view>

namespace burnish::fuzz {

/// Reads any bytes as one kind of file. It may fail with an Error, and anything else that goes wrong is a finding.
using Target = void (*)(std::string_view bytes);

const std::map<std::string_view, Target>& targets();

}  // namespace burnish::fuzz
