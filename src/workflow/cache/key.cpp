#include "workflow/cache/key.h"

#include "base/cpu.h"
#include "base/hash.h"
#include "base/identity.h"

namespace burnish {

void CacheKey::append(std::string_view part) { parts_ += text("{}:{}", part.size(), part); }

std::string CacheKey::digest() const { return text("{:016x}{:016x}", hash_text(parts_), hash_text(parts_, 1)); }

std::string machine_identity() {
  return text("{} ({}, {}, {} cores)", host_name(), cpu_name(), best_isa(), available_cores());
}

}  // namespace burnish
