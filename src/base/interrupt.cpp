#include "base/interrupt.h"

#include <atomic>
#include <csignal>
#include <mutex>

namespace burnish {
namespace {

std::atomic<bool> interrupted;
std::mutex scope_mutex;
int open_scopes = 0;
struct sigaction earlier_sigint;
struct sigaction earlier_sigterm;

}  // namespace

InterruptScope::InterruptScope() {
  const std::scoped_lock lock(scope_mutex);
  if (open_scopes++ > 0) return;
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  sigaction(SIGINT, &action, &earlier_sigint);
  sigaction(SIGTERM, &action, &earlier_sigterm);
}

InterruptScope::~InterruptScope() {
  const std::scoped_lock lock(scope_mutex);
  if (--open_scopes > 0) return;
  sigaction(SIGINT, &earlier_sigint, nullptr);
  sigaction(SIGTERM, &earlier_sigterm, nullptr);
  interrupted = false;
}

void check_interrupt() {
  if (interrupted) throw Interrupted();
}

}  // namespace burnish
