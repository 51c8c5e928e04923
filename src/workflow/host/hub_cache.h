#pragma once

#include <filesystem>

namespace burnish {

/// While it lives, what this thread has the host download goes to another folder than the hub's own cache.
class HubCacheScope {
 public:
  /// An empty `folder` leaves the hub's own.
  explicit HubCacheScope(std::filesystem::path folder);
  ~HubCacheScope();
  HubCacheScope(const HubCacheScope&) = delete;
  HubCacheScope& operator=(const HubCacheScope&) = delete;

  static const std::filesystem::path& current();

 private:
  std::filesystem::path earlier_;
};

}  // namespace burnish
