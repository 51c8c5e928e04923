#pragma once

#include <span>
#include <string>
#include <vector>

#include "workflow/candidates/workshop.h"

namespace burnish {

/// Times those of a contest's entrants that are running, the first of which is the baseline. It owns nothing.
class Race {
 public:
  Race(const Subject& subject, Workshop& workshop, std::span<Entrant> entrants, const Workload& workload,
       Report& report, Progress& progress)
      : subject_(subject),
        workshop_(workshop),
        entrants_(entrants),
        workload_(workload),
        report_(report),
        progress_(progress) {}

  /// Against the lossless ones of its runtime, by a rough timing, which only decides where effort goes.
  bool gains_speed(const Entrant& lossy) const;
  void time();
  /// The time by operator, of that one and the baseline.
  void profile(const Entrant& best);
  /// What `--padding skip` would gain. It stops all others.
  void measure_padding_gain(const Entrant& engine);

 private:
  void restart_with_randomness();
  Contender contender(const Entrant& entrant, const std::vector<std::string>& outputs) const;
  std::vector<Timing> take_turns(std::span<const Contender> contenders);

  const Subject& subject_;
  Workshop& workshop_;
  std::span<Entrant> entrants_;
  const Workload& workload_;
  Report& report_;
  Progress& progress_;
};

}  // namespace burnish
