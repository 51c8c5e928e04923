#pragma once

// Placing the labels of a plot. Lengths are in pixels, and y grows downwards.
#include <optional>
#include <span>
#include <vector>

namespace burnish {

struct Spot {
  double x = 0;
  double y = 0;
};

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  static Box around(Spot centre, double width, double height) {
    return {centre.x - width / 2, centre.y - height / 2, centre.x + width / 2, centre.y + height / 2};
  }
  bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
  bool holds(const Box& other) const {
    return left <= other.left && other.right <= right && top <= other.top && other.bottom <= bottom;
  }
};

struct LabelWish {
  Spot point;
  double width = 0;
  double height = 0;
};

struct Label {
  Box box;
  /// Where a line from its point should end, when it is not right beside that.
  std::optional<Spot> leader;
};

struct LabelRoom {
  Box bounds;
  /// Never covered, and covered only at need.
  std::vector<Box> taken;
  std::vector<Box> avoided;
};

/// Each label as near to its point as it can be while it covers no point and no other label; absent where there is no
/// such place. Earlier wishes choose first.
std::vector<std::optional<Label>> place_labels(std::span<const LabelWish> wishes, LabelRoom room);

}  // namespace burnish
