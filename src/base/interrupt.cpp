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

void catch_signal(int signal, struct sigaction& earlier) {
  sigaction(signal, nullptr, &earlier);
  if (earlier.sa_handler == SIG_IGN) return;  // As a shell leaves SIGINT for a job in the background.
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  sigaction(signal, &action, nullptr);
}

}  // namespace

InterruptScope::InterruptScope() {
  const std::scoped_lock lock(scope_mutex);
  if (open_scopes++ > 0) return;
  catch_signal(SIGINT, earlier_sigint);
  catch_signal(SIGTERM, earlier_sigterm);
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
