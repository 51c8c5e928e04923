#include "base/brief_lock.h"

#include <pthread.h>

namespace burnish {
namespace {

std::mutex mutex;

void lock() { mutex.lock(); }
void unlock() { mutex.unlock(); }

[[maybe_unused]] const int kRegistered = pthread_atfork(lock, unlock, unlock);

}  // namespace

std::unique_lock<std::mutex> brief_lock() { return std::unique_lock(mutex); }

}  // namespace burnish
