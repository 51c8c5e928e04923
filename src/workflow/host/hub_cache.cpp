#include "workflow/host/hub_cache.h"

#include <utility>

namespace burnish {
namespace {

thread_local std::filesystem::path chosen;

}  // namespace

HubCacheScope::HubCacheScope(std::filesystem::path folder) : earlier_(std::exchange(chosen, std::move(folder))) {}

HubCacheScope::~HubCacheScope() { chosen = std::move(earlier_); }

const std::filesystem::path& HubCacheScope::current() { return chosen; }

}  // namespace burnish
