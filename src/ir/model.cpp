#include "ir/model.h"

#include "base/error.h"

namespace burnish {

const Part& Model::part(const std::string& name) const {
  std::vector<std::string> names;
  for (const Part& candidate : parts) {
    if (name.empty() || candidate.name == name) return candidate;
    names.push_back(candidate.name);
  }
  fail("the model has no part '{}'; its parts are: {}", name, join(names));
}

}  // namespace burnish
