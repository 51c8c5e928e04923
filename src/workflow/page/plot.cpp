#include "workflow/page/plot.h"

#include <algorithm>
#include <cmath>

#include "workflow/page/labels.h"
#include "workflow/page/markup.h"

namespace burnish {
namespace {

// Rounding in fp32 alone costs less. A logarithmic axis has no zero, so such losses get a column to its left.
constexpr double kNoLoss = 1e-9;
constexpr double kLargestLoss = 1e6;
// Labels are set in 12px monospace, so that their sizes are known here.
constexpr double kLetterWidth = 7.3;
constexpr double kLineHeight = 16;
constexpr double kLeastTickGap = 48;

struct Mark {
  const Candidate* candidate;
  /// Scaled where its own budget is not the one drawn.
  double loss;
  std::optional<double> speed;
};

std::string line(std::string_view style, Spot from, Spot to) {
  return text(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style, from.x, from.y, to.x,
              to.y);
}

std::string rectangle(std::string_view style, const Box& box) {
  return text(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)", style, box.left, box.top,
              box.right - box.left, box.bottom - box.top);
}

// `at` is at half the height of the letters.
std::string words(std::string_view style, Spot at, std::string_view content) {
  return text(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, at.x, at.y + 4, as_markup(content));
}

// One, two or five times a power of ten.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

class Plot {
 public:
  Plot(const Report& report, double width, double height) : report_(report), width_(width), height_(height) {
    const Candidate* best = report.find(report.best);
    const Candidate* baseline = report.find(report.baseline);
    if (best != nullptr) budget_ = report.budget(*best);
    relative_ = baseline != nullptr && baseline->latency_ms;
    for (const Candidate& each : report.candidates) add(each);
    std::ranges::stable_partition(marks_, [&](const Mark& mark) { return mark.candidate == best; });
  }

  std::string draw() {
    if (fastest_ == 0) return "";
    lay_out();
    std::string svg = text(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">)", width_, height_,
                           "Speed against loss. The table of candidates has the same numbers.");
    svg += draw_zones();
    svg += draw_speed_axis();
    svg += draw_loss_axis();
    svg += draw_budget();
    return svg + draw_marks() + "</svg>";
  }

 private:
  void add(const Candidate& candidate) {
    if (!candidate.loss || !std::isfinite(*candidate.loss)) return;
    Mark mark{&candidate, *candidate.loss};
    if (const auto own = report_.budget(candidate); own > 0 && budget_ > 0 && own != budget_ && mark.loss >= kNoLoss) {
      mark.loss *= *budget_ / *own;
      scaled_ = true;
    }
    if (candidate.latency_ms > 0) mark.speed = relative_ ? report_.speedup(candidate) : 1e3 / *candidate.latency_ms;
    fastest_ = std::max(fastest_, mark.speed.value_or(0));
    marks_.push_back(mark);
  }

  void lay_out() {
    has_strip_ = std::ranges::any_of(marks_, [](const Mark& mark) { return !mark.speed; });
    frame_ = {44, 34, width_ - 4, height_ - 48};
    floor_ = frame_.bottom - (has_strip_ ? 46 : 0);
    axis_left_ = frame_.left + std::clamp(width_ / 7, 48.0, 120.0);
    step_ = round_step(fastest_ / 5);
    top_speed_ = std::max(1.12 * fastest_, step_);
    double least = std::clamp(budget_.value_or(kNoLoss), kNoLoss, kLargestLoss);
    double most = least;
    for (const Mark& mark : marks_) {
      if (mark.loss < kNoLoss) continue;
      least = std::min(least, mark.loss);
      most = std::clamp(mark.loss, most, kLargestLoss);
    }
    low_ = std::min(std::log10(least) - 0.45, std::log10(most) - 1.45);
    high_ = std::log10(most) + 0.2 * (std::log10(most) - low_) + 0.3;
  }

  double x_of(double loss) const {
    if (loss < kNoLoss) return (frame_.left + axis_left_) / 2;
    return std::lerp(axis_left_, frame_.right, (std::log10(std::min(loss, kLargestLoss)) - low_) / (high_ - low_));
  }

  double y_of(std::optional<double> speed) const {
    return speed ? std::lerp(floor_, frame_.top, *speed / top_speed_) : (floor_ + frame_.bottom) / 2;
  }

  double budget_x() const { return std::max(x_of(*budget_), axis_left_); }

  std::string draw_zones() const {
    const std::string lossless = rectangle("lossless", {frame_.left, frame_.top, axis_left_, frame_.bottom});
    return budget_ ? lossless + rectangle("over", {budget_x(), frame_.top, frame_.right, frame_.bottom}) : lossless;
  }

  std::string draw_speed_axis() {
    std::string svg = words("axis", {0, 10}, relative_ ? "↑ speed-up" : "↑ calls a second");
    for (int tick = 0; tick * step_ <= top_speed_; ++tick) {
      const double speed = tick * step_;
      const double y = y_of(speed);
      svg += line(tick == 0 ? "edge" : "grid", {frame_.left, y}, {frame_.right, y});
      const std::string number = speed < 1000 ? text("{:g}", speed) : text("{:g}k", speed / 1000);
      svg += words("tick end", {frame_.left - 8, y}, relative_ && tick > 0 ? number + "×" : number);
    }
    if (!has_strip_) return svg;
    svg += line("edge", {frame_.left, frame_.bottom}, {frame_.right, frame_.bottom});
    svg += words("tick end", {frame_.left - 6, y_of({}) - 4}, "not");
    return svg + words("tick end", {frame_.left - 6, y_of({}) + 9}, "timed");
  }

  std::string draw_loss_axis() const {
    const double y = frame_.bottom + 15;
    std::string svg = words("tick middle", {x_of(0), y}, "none");
    const double decade = (frame_.right - axis_left_) / (high_ - low_);
    const int stride = static_cast<int>(std::ceil(kLeastTickGap / decade));
    for (int power = static_cast<int>(std::ceil(std::max(low_, std::log10(kNoLoss)))); power < high_; ++power) {
      const double x = std::lerp(axis_left_, frame_.right, (power - low_) / (high_ - low_));
      svg += line("grid", {x, frame_.top}, {x, frame_.bottom});
      const bool has_room = x - x_of(0) > 0.8 * kLeastTickGap && width_ - x > 0.4 * kLeastTickGap;
      if (has_room && power % stride == 0) svg += words("tick middle", {x, y}, text("{:g}", std::pow(10.0, power)));
    }
    return svg + words("axis end", {frame_.right, height_ - 10},
                       scaled_ ? "loss, scaled to the winner's budget →" : "loss, on a log scale →");
  }

  std::string draw_budget() const {
    if (!budget_) return "";
    const std::string caption = text("budget {:g}", *budget_);
    const double half = kLetterWidth * caption.size() / 2;
    return line("budget", {budget_x(), frame_.top - 2}, {budget_x(), frame_.bottom}) +
           words("budget middle", {std::min(budget_x(), width_ - half), frame_.top - 11}, caption);
  }

  std::string draw_marks() const {
    std::vector<LabelWish> wishes;
    wishes.reserve(marks_.size());
    for (const Mark& mark : marks_) {
      const double width = kLetterWidth * printable(mark.candidate->name).size();
      wishes.push_back({{x_of(mark.loss), y_of(mark.speed)}, width, kLineHeight});
    }
    LabelRoom room{{frame_.left + 2, frame_.top, frame_.right - 2, frame_.bottom}};
    if (budget_) room.avoided.push_back({budget_x() - 2, frame_.top, budget_x() + 2, frame_.bottom});
    room.avoided.push_back({frame_.left, floor_, frame_.right, floor_});
    const std::vector<std::optional<Label>> labels = place_labels(wishes, room);

    std::string leaders;
    std::string svg;
    for (size_t index = marks_.size(); index-- > 0;) {  // The winner lies on top.
      const Candidate& candidate = *marks_[index].candidate;
      const bool is_best = candidate.name == report_.best;
      const Spot point = wishes[index].point;
      svg += text(R"(<g class="mark {} {}{}"><title>{}</title><circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)",
                  candidate.runtime == "burnish" ? "engine" : "onnx", candidate.status, is_best ? " best" : "",
                  as_markup(caption_of(candidate)), point.x, point.y, is_best ? 7 : 5);
      if (const auto& label = labels[index]) {
        if (label->leader) leaders += line("leader", point, *label->leader);
        const Box& box = label->box;
        svg += words("label middle", {(box.left + box.right) / 2, (box.top + box.bottom) / 2}, candidate.name);
      }
      svg += "</g>\n";
    }
    return leaders + svg;
  }

  static std::string caption_of(const Candidate& candidate) {
    return text("{}: {}, loss {:.2g}, {}", candidate.name, candidate.status, *candidate.loss,
                candidate.latency_ms ? text("{:.3g} ms", *candidate.latency_ms) : "not timed");
  }

  const Report& report_;
  double width_;
  double height_;
  std::optional<double> budget_;
  /// Speeds are multiples of the baseline's.
  bool relative_ = false;
  bool scaled_ = false;
  std::vector<Mark> marks_;
  double fastest_ = 0;

  Box frame_;
  /// Candidates that were not timed lie in a strip below `floor_`, the speed of zero.
  bool has_strip_ = false;
  double floor_ = 0;
  double axis_left_ = 0;
  double step_ = 0;
  double top_speed_ = 0;
  /// The ends of the loss axis, as powers of ten.
  double low_ = 0;
  double high_ = 0;
};

}  // namespace

std::string speed_and_loss_plot(const Report& report, double width, double height) {
  return Plot(report, width, height).draw();
}

}  // namespace burnish
