#pragma once

#include <string>
#include <string_view>

#include "base/format.h"

namespace burnish {

/// Everything that a result depends on.
class CacheKey {
 public:
  template <class... Parts>
  explicit CacheKey(const Parts&... parts) {
    add(parts...);
  }

  template <class... Parts>
  CacheKey& add(const Parts&... parts) {
    (append(text("{}", parts)), ...);
    return *this;
  }

  /// 32 hexadecimal digits.
  std::string digest() const;

 private:
  void append(std::string_view part);

  std::string parts_;
};

/// What a timing depends on besides the model: the processor, its cores and the machine's name.
std::string machine_identity();

}  // namespace burnish
