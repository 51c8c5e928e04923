#include "workflow/page/labels.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

constexpr double kMarkSize = 14;
constexpr double kGap = 13;
constexpr double kStep = 4;
// Each as the pixels of distance that are as bad.
constexpr double kCostOfLeader = 12;
constexpr double kCostOfCrossing = 60;

double distance(Spot a, Spot b) { return std::hypot(a.x - b.x, a.y - b.y); }

Spot nearest_spot(const Box& box, Spot to) {
  return {std::clamp(to.x, box.left, box.right), std::clamp(to.y, box.top, box.bottom)};
}

// Small boxes along a line, but for its ends.
std::vector<Box> trail(Spot from, Spot to) {
  std::vector<Box> boxes;
  const double length = distance(from, to);
  for (int step = 0; kMarkSize + step * kStep < length; ++step) {
    const double share = (kMarkSize + step * kStep) / length;
    boxes.push_back(Box::around({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)}, kStep, kStep));
  }
  return boxes;
}

bool overlaps_any(const Box& box, std::span<const Box> others) {
  return std::ranges::any_of(others, [&](const Box& other) { return box.overlaps(other); });
}

class Placer {
 public:
  Placer(std::span<const LabelWish> wishes, LabelRoom room) : wishes_(wishes), room_(std::move(room)) {
    for (const LabelWish& wish : wishes) room_.taken.push_back(Box::around(wish.point, kMarkSize, kMarkSize));
  }

  std::optional<Label> place(const LabelWish& wish) {
    best_.reset();
    least_cost_ = INFINITY;
    const int rows = static_cast<int>((room_.bounds.bottom - room_.bounds.top) / kStep);
    const double beside = wish.width / 2 + kGap;
    for (int row = 0; row < rows && row * kStep < least_cost_; ++row) {
      for (const double down : {-row * kStep, row * kStep}) {
        for (const double across : {beside, -beside, beside + 2 * kGap, -beside - 2 * kGap, 0.0, beside / 2,
                                    -beside / 2, beside + 6 * kGap, -beside - 6 * kGap}) {
          consider(wish, across, down);
        }
      }
    }
    if (!best_) return std::nullopt;
    room_.taken.push_back(best_->box);
    if (best_->leader) std::ranges::copy(trail(wish.point, *best_->leader), std::back_inserter(room_.avoided));
    return best_;
  }

 private:
  void consider(const LabelWish& wish, double across, double down) {
    Label label{Box::around({wish.point.x + across, wish.point.y + down}, wish.width, wish.height)};
    if (!room_.bounds.holds(label.box) || overlaps_any(label.box, room_.taken)) return;
    const Spot end = nearest_spot(label.box, wish.point);
    const double length = distance(wish.point, end);
    double cost = length + std::abs(down) / 2;
    // With no line to it, a label is read as the nearest point's.
    const bool ambiguous = std::ranges::any_of(wishes_, [&](const LabelWish& other) {
      return &other != &wish && distance(other.point, nearest_spot(label.box, other.point)) < length + kStep;
    });
    if (length > kGap + 1 || ambiguous) {
      label.leader = end;
      const auto blocked = [&](const Box& piece) { return overlaps_any(piece, room_.taken); };
      cost += kCostOfLeader + (std::ranges::any_of(trail(wish.point, end), blocked) ? kCostOfCrossing : 0);
    }
    if (overlaps_any(label.box, room_.avoided)) cost += kCostOfCrossing;
    if (cost >= least_cost_) return;
    least_cost_ = cost;
    best_ = label;
  }

  std::span<const LabelWish> wishes_;
  LabelRoom room_;
  std::optional<Label> best_;
  double least_cost_ = 0;
};

}  // namespace

std::vector<std::optional<Label>> place_labels(std::span<const LabelWish> wishes, LabelRoom room) {
  Placer placer(wishes, std::move(room));
  std::vector<std::optional<Label>> labels;
  labels.reserve(wishes.size());
  for (const LabelWish& wish : wishes) labels.push_back(placer.place(wish));
  return labels;
}

}  // namespace burnish
