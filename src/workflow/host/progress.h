#pragma once

#include <optional>
#include <string>
#include <vector>

namespace burnish {

/// What a job says on stderr while it works: a bar on a terminal, and a line for each step elsewhere.
class Progress {
 public:
  /// A quiet one prints only warnings.
  explicit Progress(bool quiet);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Steps and warnings start with this, until it is empty again.
  void set_topic(const std::string& topic) { prefix_ = topic.empty() ? "" : topic + ": "; }

  void step(const std::string& label);
  /// A step that only a terminal shows.
  void minor_step(const std::string& label);
  /// How much of the step is done, from 0 to 1.
  void advance(double done);
  /// Takes the bar off the screen.
  void clear();

  void warn(const std::string& message);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  bool quiet_;
  std::optional<int> width_;
  std::string prefix_;
  std::string label_;
  std::string shown_;
  std::vector<std::string> warnings_;
};

}  // namespace burnish
