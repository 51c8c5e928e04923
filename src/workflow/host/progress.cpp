#include "workflow/host/progress.h"

#include <algorithm>
#include <cstdio>

#include "base/format.h"
#include "base/machine.h"
#include "workflow/host/printable.h"

namespace burnish {
namespace {

constexpr int kBarCells = 24;
constexpr const char* kEraseLine = "\r\x1b[K";

void say(const std::string& words) { std::fputs(words.c_str(), stderr); }

}  // namespace

Progress::Progress(bool quiet) : quiet_(quiet), width_(quiet ? std::nullopt : terminal_width()) {}

void Progress::step(const std::string& label) {
  if (!quiet_ && !width_) say(printable(prefix_ + label) + '\n');
  minor_step(label);
}

void Progress::minor_step(const std::string& label) {
  label_ = printable(prefix_ + label);
  advance(0);
}

void Progress::advance(double done) {
  if (!width_) return;
  const int cells = static_cast<int>(std::clamp(done, 0.0, 1.0) * kBarCells);
  // A line that wrapped could not be erased.
  const std::string line = text("[{:<{}}] {}", std::string(cells, '#'), kBarCells, label_).substr(0, *width_ - 1);
  if (line != shown_) say(kEraseLine + line);
  shown_ = line;
}

void Progress::clear() {
  if (!shown_.empty()) say(kEraseLine);
  shown_.clear();
}

void Progress::warn(const std::string& message) {
  clear();
  say(text("warning: {}\n", printable(warnings_.emplace_back(prefix_ + message))));
}

}  // namespace burnish
