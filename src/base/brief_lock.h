#pragma once

#include <mutex>

namespace burnish {

/// Holds the process's one lock for sections of a few instructions. A fork waits for it, so unlike a mutex of one's
/// own it is never found locked for good in the child. Such sections must not nest.
[[nodiscard]] std::unique_lock<std::mutex> brief_lock();

}  // namespace burnish
